{{- with .Values.apiServerCIDRs }}
{{- if $.Values.hostNetwork }}
{{- fail "apiServerCIDRs has no effect beside hostNetwork, as no NetworkPolicy covers the host's network" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podusher
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ include "podusher.labels" $ }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: podusher}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: webhook}]
    from:
    {{- range . }}
    - ipBlock: {cidr: {{ quote . }} }
    {{- end }}
  - ports: [{port: metrics}]
{{- end }}
