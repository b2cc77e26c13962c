# Lets tenants claim GPUs and join a ComputeDomain, for NVLink across nodes, and claim nothing else.
# No claim may pass a GPU through, share one by MPS, or act as a domain's daemon.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: compute-domains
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
        - {name: compute-domain-default-channel.nvidia.com, maxDevices: 1}
        configs:
        - {driver: compute-domain.nvidia.com, kinds: [ComputeDomainChannelConfig]}
