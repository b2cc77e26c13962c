# A start for shared GPU clusters: in namespaces labelled tenant=true, containers cannot gain
# privileges and see only the GPUs that they were allocated.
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
    nvidiaGpuEnv: {}
