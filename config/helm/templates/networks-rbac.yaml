{{- /* Generated from config/default/networks-rbac.yaml by `make generate`. */ -}}
{{- if .Values.networks }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher-networks
  labels: {{ include "podusher.labelsWith" (list $ (fromYaml `{app.kubernetes.io/name: podusher}`)) }}
rules:
- apiGroups: [k8s.cni.cncf.io]
  resources: [network-attachment-definitions]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podusher-networks
  labels: {{ include "podusher.labelsWith" (list $ (fromYaml `{app.kubernetes.io/name: podusher}`)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podusher-networks}
subjects: [{kind: ServiceAccount, name: podusher, namespace: {{ .Release.Namespace | quote }} }]
{{- end }}
