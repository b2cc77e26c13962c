# Sends tenants' Pods to Volcano, and keeps its virtual GPUs working under the accelerator guard.
# It is early, so that webhooks which match on the scheduler's name see the new one.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: batch-scheduler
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
      schedulerName: volcano
    accelerators:
      sharing:
      - scheme: volcano
