apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podusher
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: podusher}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: podusher}
{{- if not .Values.priorityClassName }}
---
# Not system-cluster-critical, which some providers allow only under a quota.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: podusher
  labels: {app.kubernetes.io/name: podusher}
value: 1000000000
description: For Podusher, without which guarded Pods cannot be created.
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: podusher-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: podusher, app.kubernetes.io/component: metrics}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: podusher}
  ports: [{name: metrics, port: 8080, targetPort: metrics}]
