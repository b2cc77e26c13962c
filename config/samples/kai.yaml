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
      sharing:
      - scheme: kai
