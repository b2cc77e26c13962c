# It counts only if the policy has grants.from: [podSecurity/hostIPC].
apiVersion: podusher.dev/v1alpha1
kind: Exemption
metadata: {name: team-a.vllm}
spec:
  policy: tenants
  namespace: team-a
  from: [podSecurity/hostIPC]
  podSelector: {matchLabels: {app: vllm}}
  reason: OPS-123
