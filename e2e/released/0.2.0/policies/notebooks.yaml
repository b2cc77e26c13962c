# Restricted for notebooks. What their authors leave unset is filled in, so an image that runs as a user needs no change.
# One that runs as root is admitted and cannot start: give its Pod a runAsUser.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: notebooks
spec:
  match:
    namespaceSelector:
      matchLabels:
        notebooks: "true"
  features:
    podSecurity:
      level: Restricted
