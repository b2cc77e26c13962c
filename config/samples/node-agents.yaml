# Guards every namespace but those of the vendors' node agents, which need privileges, and in part every device.
# They are exempt by namespace, since their accounts change from release to release. Keep only those that you run:
# whoever can create a Pod in one of these namespaces has the node. Add your CNI and CSI plugins, unless they run in a
# protected namespace.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: node-agents
spec:
  features:
    securityContext: {}
    podSecurity: {}
    accelerators:
      vendors: [nvidia, amd]
  exemptions:
  - name: nvidia
    reason: The GPU Operator and the DRA driver install drivers, and manage every GPU.
    from: [securityContext, podSecurity, accelerators]
    namespaces: [gpu-operator, nvidia-gpu-operator, dra-driver-nvidia-gpu, nvidia-dra-driver-gpu]
  - name: koordinator
    reason: Its node agent manages every GPU.
    from: [securityContext, podSecurity, accelerators]
    namespaces: [koordinator-system]
  - name: network-operator
    reason: It installs drivers, and sets up RDMA and SR-IOV.
    from: [securityContext, podSecurity]
    namespaces: [network-operator, nvidia-network-operator]
  - name: amd
    reason: Its agents are privileged, and need nothing from the runtime.
    from: [securityContext, podSecurity]
    namespaces: [kube-amd-gpu, openshift-amd-gpu]
