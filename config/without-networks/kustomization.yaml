# Leaves out the permission to read NetworkAttachmentDefinitions.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {name: podusher-networks}
  patch: |
    $patch: delete
    kind: any
    metadata: {name: any}
