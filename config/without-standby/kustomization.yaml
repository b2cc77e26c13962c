# Leaves out the permissions that the standby needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {name: podusher-standby}
  patch: |
    $patch: delete
    kind: any
    metadata: {name: any}
