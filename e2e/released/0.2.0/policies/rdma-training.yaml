# Baseline for training jobs. They may also lock memory, as RDMA needs, and read the node's copy of the data sets.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: rdma-training
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    podSecurity:
      level: Baseline
      allow:
        capabilities: [IPC_LOCK]
        hostPaths:
        - {pathPrefix: /datasets, readOnly: true}
