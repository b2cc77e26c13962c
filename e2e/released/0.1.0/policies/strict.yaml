# Guards every namespace, closes the envFrom route to other GPUs, and exempts NVIDIA's own agents.
# Exempt your CNI and CSI plugins too, unless they run in a protected namespace.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: strict
spec:
  features:
    securityContext: {}
    nvidiaGpuEnv:
      gpuContainerEnvFrom: Deny
  exemptions:
  - name: node-agents
    reason: The driver and the device plugin need privileges and every GPU.
    from: ["*"]
    namespaces: [gpu-operator]
