apiVersion: podusher.dev/v1alpha1
kind: ExemptionRequest
metadata: {name: vllm}
spec:
  policy: tenants
  from: [podSecurity/hostIPC]
  reason: OPS-123
