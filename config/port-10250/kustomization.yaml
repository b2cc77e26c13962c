# Serves the webhook on a port that the control plane of a private GKE cluster can reach.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: podusher}
  patch: |
    - {op: test, path: /spec/template/spec/containers/0/ports/0/name, value: webhook}
    - {op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 10250}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: podusher, namespace: podusher-system}
    spec:
      template:
        spec:
          containers:
          - name: podusher
            env: [{name: PODUSHER_PORT, value: "10250"}]
