{{- $budget := omit (.Values.podDisruptionBudget | default dict) "enabled" }}
{{- if ne (toString (.Values.podDisruptionBudget | default dict).enabled) "false" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podusher
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "podusher.labels" $ }}
spec:
  {{- if not (or (hasKey $budget "minAvailable") (hasKey $budget "maxUnavailable")) }}
  maxUnavailable: 1
  {{- end }}
  {{- range $field, $value := $budget }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: podusher}
{{- end }}
{{- if not .Values.priorityClassName }}
---
# Not system-cluster-critical, which some providers allow only under a quota.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: podusher
  labels: {{ include "podusher.labels" $ }}
value: 1000000000
description: For Podusher, without which guarded Pods cannot be created.
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: podusher-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "podusher.labelsWith" (list $ (dict "app.kubernetes.io/name" "podusher" "app.kubernetes.io/component" "metrics")) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: podusher}
  ports: [{name: metrics, port: 8080, targetPort: metrics}]
