apiVersion: v1
kind: ServiceAccount
metadata:
  name: podusher-hooks
  namespace: podusher-hooks
  labels: {app.kubernetes.io/name: podusher-hooks}
---
# This role owns the webhook configurations: deleting it deletes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher-hooks
  labels: {app.kubernetes.io/name: podusher-hooks}
rules:
# Setting an owner needs delete.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [podusher-hooks]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [podusher-hooks]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podusher-hooks
  labels: {app.kubernetes.io/name: podusher-hooks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podusher-hooks}
subjects: [{kind: ServiceAccount, name: podusher-hooks, namespace: podusher-hooks}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podusher-hooks
  namespace: podusher-hooks
  labels: {app.kubernetes.io/name: podusher-hooks}
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [podusher-hooks-webhook-cert]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [""]
  resources: [services]
  resourceNames: [podusher-hooks-webhook]
  verbs: [get, list, watch, create, patch, update, delete]
# To see what name a replica's own Pod gives the webhook's port.
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podusher-hooks]
  verbs: [get, list, watch, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podusher-hooks
  namespace: podusher-hooks
  labels: {app.kubernetes.io/name: podusher-hooks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podusher-hooks}
subjects: [{kind: ServiceAccount, name: podusher-hooks, namespace: podusher-hooks}]
