# A start for shared GPU clusters: in namespaces labelled tenant=true, a Pod cannot reach its node or gain
# privileges, and its containers see only the GPUs that they were allocated.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: tenants
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    securityContext: {}
    podSecurity: {}
    accelerators: {}
