# Sends tenants' Pods to KAI, and guards its fractions of a GPU.
# It is early, since KAI's webhook is called only for a Pod that already names its scheduler.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kai
spec:
  early: true
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    securityContext: {}
    podSecurity: {}
    defaultScheduler:
      schedulerName: kai-scheduler
    accelerators:
      envFrom: Deny
      sharing:
      - scheme: kai
---
# A fraction reads its GPU from a ConfigMap in the tenant's namespace. Without this, the tenant can edit that.
# It needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kai-config-maps
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [configmaps]
      operations: [CREATE, UPDATE]
  validations:
  - expression: >-
      !object.metadata.name.matches('-shared-gpu-i?[0-9]+(-evar)?$')
        || request.userInfo.username == 'system:serviceaccount:kai-scheduler:binder'
        || object.?data.orValue({}) == (oldObject == null ? {} : oldObject.?data.orValue({}))
    message: only KAI's binder may write the data of a GPU fraction's ConfigMap
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kai-config-maps
spec:
  policyName: kai-config-maps
  validationActions: [Deny]
