# Changes and refuses nothing. Tells whoever creates a Pod what enforcing the guards would do to it.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: warn-first
spec:
  mode: Warn
  features:
    securityContext: {}
    podSecurity: {}
    accelerators: {}
