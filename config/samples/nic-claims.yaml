# Lets tenants claim GPUs, and up to eight NICs in a claim by DRANET or SR-IOV, as their classes set them up.
# A claim's own config would beat its class's, and can set addresses, routes or the kernel driver, so none is allowed.
# Put in the names of your own DeviceClasses.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: nic-claims
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    securityContext: {}
    podSecurity: {}
    accelerators:
      claims:
        classes:
        - {name: gpu.nvidia.com}
        - {name: dra.net, maxDevices: 8}
        - {name: sriovnetwork.k8snetworkplumbingwg.io, maxDevices: 8}
        configs: []
