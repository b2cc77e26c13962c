apiVersion: v1
kind: ServiceAccount
metadata:
  name: podusher
  namespace: podusher-system
  labels: {app.kubernetes.io/name: podusher}
---
# This role owns the webhook configurations: deleting it deletes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher
  labels: {app.kubernetes.io/name: podusher}
rules:
- apiGroups: [podusher.dev]
  resources: [admissionpolicies, exemptions]
  verbs: [list, watch]
- apiGroups: [podusher.dev]
  resources: [admissionpolicies/status, exemptions/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
# For the audit. Admission needs no right on claims.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: [list]
# To judge a workload's template with the defaults that its Pods will get.
- apiGroups: [""]
  resources: [limitranges]
  verbs: [list]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [get]
# To tell the cluster's own controllers from its tenants.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [openreports.io]
  resources: [reports]
  resourceNames: [podusher]
  verbs: [list, create, patch, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Setting an owner needs delete.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [podusher]
  verbs: [get, list, watch, create, patch, update, delete]
# For policies with early: true.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [0-podusher]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [podusher]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podusher
  labels: {app.kubernetes.io/name: podusher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podusher}
subjects: [{kind: ServiceAccount, name: podusher, namespace: podusher-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podusher
  namespace: podusher-system
  labels: {app.kubernetes.io/name: podusher}
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [podusher-webhook-cert]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [""]
  resources: [services]
  resourceNames: [podusher-webhook]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podusher]
  verbs: [get, list, watch, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podusher
  namespace: podusher-system
  labels: {app.kubernetes.io/name: podusher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podusher}
subjects: [{kind: ServiceAccount, name: podusher, namespace: podusher-system}]
---
# Whoever can view a namespace can read the audit's Report there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher-view-reports
  labels: {app.kubernetes.io/name: podusher, rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- apiGroups: [openreports.io]
  resources: [reports]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher-view-requests
  labels: {app.kubernetes.io/name: podusher, rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- apiGroups: [podusher.dev]
  resources: [exemptionrequests]
  verbs: [get, list, watch]
---
# Whoever can edit a namespace can ask for an exemption there. A request grants nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podusher-edit-requests
  labels: {app.kubernetes.io/name: podusher, rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups: [podusher.dev]
  resources: [exemptionrequests]
  verbs: [create, update, patch, delete]
