{{- /* Generated from config/default/standby-rbac.yaml by `make generate`. */ -}}
{{- if .Values.standby }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher-standby
  labels: {{ include "podusher.labelsWith" (list $ (fromYaml `{app.kubernetes.io/name: podusher}`)) }}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  resourceNames: [podusher]
  verbs: [get, create, patch, update, delete]
# The API server asks this of whoever makes EndpointSlices a policy's parameters.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podusher-standby
  labels: {{ include "podusher.labelsWith" (list $ (fromYaml `{app.kubernetes.io/name: podusher}`)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podusher-standby}
subjects: [{kind: ServiceAccount, name: podusher, namespace: {{ .Release.Namespace | quote }} }]
---
# And this, of whoever binds it to those that a selector finds.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podusher-standby
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "podusher.labelsWith" (list $ (fromYaml `{app.kubernetes.io/name: podusher}`)) }}
rules:
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podusher-standby
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "podusher.labelsWith" (list $ (fromYaml `{app.kubernetes.io/name: podusher}`)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podusher-standby}
subjects: [{kind: ServiceAccount, name: podusher, namespace: {{ .Release.Namespace | quote }} }]
{{- end }}
