# Kubernetes reads a limit into 64 bits, so a large one is some other number to it.
- name: a limit that Kubernetes reads as none is refused
  policy: &guard {features: {accelerators: {}}}
  container: &huge {resources: {limits: {nvidia.com/gpu: 10E}}}
  denied: [nvidia.com/gpu, "whole number up to 1,000,000"]
- {name: under nvidiaGpuEnv too, policy: {features: {nvidiaGpuEnv: {preventPodCreation: false}}}, container: *huge, denied: [whole number]}
- {name: so is one that it reads as eight, policy: *guard, container: {resources: {limits: {nvidia.com/gpu: "18446744073709551624"}}}, denied: [whole number]}
- {name: and one past the bound, policy: *guard, container: {resources: {limits: {nvidia.com/gpu: 1000001}}}, denied: [whole number]}
- {name: the bound itself is a GPU, policy: *guard, container: {resources: {limits: {nvidia.com/gpu: 1M}}}}
- {name: as is an odd spelling of one, policy: *guard, container: {resources: {limits: {nvidia.com/gpu: "+01"}}}}
- name: a device that needs no variable is held to it too
  policy: {features: {accelerators: {vendors: [amd]}}}
  container: {resources: {limits: {amd.com/gpu: 10E}}}
  denied: [amd.com/gpu, whole number]
- name: a share of memory has a wider bound
  policy: &hami {features: {accelerators: {sharing: [{scheme: hami}]}}}
  container: {resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 80G}}}
- {name: but has one, policy: *hami, container: {resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 10E}}}, denied: [gpumem, up to 10^15]}
- name: a resource that is no device is left alone
  policy: *guard
  container: {resources: {limits: {nvidia.com/gpu: 1, example.com/bytes: 1T}}}
- name: a huge limit is not the eight GPUs of GPUDirect
  policy: {features: {accelerators: {sharing: [{scheme: gkeGpuDirect}]}}}
  pod: {metadata: {annotations: {devices.gke.io/container.main: "- path: /dev/nvidia0"}}}
  container: *huge
  denied: [does not hold all 8]
- name: nor the device of a network
  policy: {features: {networkResources: {}}}
  networks: {a: {resourceName: example.com/vf}}
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: a}}}
  container: {resources: {limits: {example.com/vf: 10E}}}
  denied: [example.com/vf, whole number]
- name: and a rule cannot count it
  policy: {rules: [{name: r, validations: [{expression: "accelerators(object.spec.containers[0]) > 0"}]}]}
  container: *huge
  denied: [could not be evaluated, nvidia.com/gpu, whole number]
