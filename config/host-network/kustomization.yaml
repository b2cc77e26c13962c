# For a control plane that cannot reach the Pods' network. Each replica needs its own node, with the ports 9443, 8080
# and 8082 free.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: podusher}
  patch: |
    - {op: add, path: /spec/template/spec/hostNetwork, value: true}
    - {op: add, path: /spec/template/spec/dnsPolicy, value: ClusterFirstWithHostNet}
    # There may be no free node for one more replica.
    - {op: replace, path: /spec/strategy/rollingUpdate/maxUnavailable, value: 1}
