apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: podusher
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: podusher-view-requests
rules:
- apiGroups:
  - podusher.dev
  resources:
  - exemptionrequests
  verbs:
  - get
  - list
  - watch
