# Gives KubeVirt's launcher Pods the SR-IOV, bridge or macvtap resources of their networks.
# Leave the selector out to serve every Pod, as network-resources-injector does.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubevirt
spec:
  match:
    podSelector:
      matchLabels:
        kubevirt.io: virt-launcher
  features:
    networkResources: {}
