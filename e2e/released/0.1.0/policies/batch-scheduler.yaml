# Sends tenants' Pods to Volcano, and keeps its virtual GPUs working under the GPU guard.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: batch-scheduler
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    defaultScheduler:
      schedulerName: volcano
    nvidiaGpuEnv:
      resourceRegex: ["^nvidia.com/(gpu|mig)", "^volcano.sh/vgpu-"]
