apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: podusher
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: podusher-edit-requests
rules:
- apiGroups:
  - podusher.dev
  resources:
  - exemptionrequests
  verbs:
  - create
  - update
  - patch
  - delete
