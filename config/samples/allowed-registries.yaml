# Admits images from your registries only, in every kind of container, in image volumes, and after an update.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: allowed-registries
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    images:
      allow:
      - prefix: images.example.com
      - prefix: mirror.example.com
      # No registry is asked.
      digests: Ignore
