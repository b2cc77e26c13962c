apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: podusher
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: podusher-view-reports
rules:
- apiGroups:
  - openreports.io
  resources:
  - reports
  verbs:
  - get
  - list
  - watch
