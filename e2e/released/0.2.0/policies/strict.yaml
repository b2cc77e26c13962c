# Holds every namespace to Baseline, guards every vendor's runtime, closes the envFrom route, and exempts NVIDIA's agents.
# Keep only the vendors that you have: under amd, gaudi or ascend, every container's envFrom needs a prefix.
# Exempt your CNI and CSI plugins too, unless they run in a protected namespace. node-agents.yaml has other vendors'.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: strict
spec:
  features:
    securityContext: {}
    podSecurity: {}
    accelerators:
      vendors: [nvidia, amd, gaudi, ascend, iluvatar]
      envFrom: Deny
  exemptions:
  - name: node-agents
    reason: The driver and the device plugin need privileges and every GPU.
    from: ["*"]
    namespaces: [gpu-operator]
