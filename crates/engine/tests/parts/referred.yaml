# Settings of accelerators, and the claims and sources that are tried under each.
claimSettings:
- {}
- {claims: {adminAccess: Allow, classes: [{name: gpu.example, maxDevices: 2}, {name: nic.example}]}}
- {claims: {classes: [{name: gpu.example, maxDevices: 32}], configs: [{driver: gpu.example, kinds: [Plain]}, {driver: nic.example}]}}
- {claims: {configs: []}}

# Each is the spec.devices of a claim.
claims:
- {}
- {requests: null}
- {requests: [{name: a, exactly: &gpu {deviceClassName: gpu.example, allocationMode: ExactCount, count: 1}}]}
- {requests: [{name: a, exactly: {<<: *gpu, count: 2}}]}
- {requests: [{name: a, exactly: {<<: *gpu, count: 3}}]}
- {requests: [{name: a, exactly: {<<: *gpu, count: 2}}, {name: b, exactly: *gpu}]}
- {requests: [{name: a, exactly: &huge {<<: *gpu, count: 9223372036854775807}}, {name: b, exactly: *huge}]}
- {requests: [{name: a, exactly: {deviceClassName: gpu.example, allocationMode: All}}]}
- {requests: [{name: a, exactly: {deviceClassName: gpu.example, allocationMode: All}}, {name: b, exactly: *gpu}]}
- {requests: [{name: a, exactly: {<<: *gpu, adminAccess: true}}]}
- {requests: [{name: a, exactly: {<<: *gpu, adminAccess: false}}]}
- {requests: [{name: a, exactly: {<<: *gpu, deviceClassName: nic.example, count: 8}}]}
- {requests: [{name: a, exactly: {<<: *gpu, deviceClassName: other.example}}]}
- {requests: [{name: a, firstAvailable: [{<<: *gpu, name: x, count: 2}, {<<: *gpu, name: z, count: 2}]}]}
- {requests: [{name: a, firstAvailable: [{<<: *gpu, name: x}, {<<: *gpu, name: z, count: 3}]}]}
- {requests: [{name: a, firstAvailable: [{<<: *gpu, name: x}, {<<: *gpu, name: z, deviceClassName: other.example}]}]}
- {requests: &one [{name: a, exactly: *gpu}], config: [{opaque: {driver: gpu.example, parameters: {kind: Plain}}}]}
- {requests: *one, config: [{opaque: {driver: gpu.example, parameters: {kind: Vfio}}}]}
- {requests: *one, config: [{opaque: {driver: gpu.example, parameters: {kind: Plain, KIND: Vfio}}}]}
- {requests: *one, config: [{opaque: {driver: gpu.example, parameters: {a: b}}}]}
- {requests: *one, config: [{opaque: {driver: nic.example, parameters: {a: b}}}]}
- {requests: *one, config: [{opaque: {driver: other.example, parameters: {kind: Plain}}}]}
# Only a later Kubernetes could send these.
futureClaims:
- {requests: [{name: a, novel: {}}]}
- {requests: [{name: a, exactly: {<<: *gpu, allocationMode: Novel}}]}

sourceSettings:
- {}
- {allowEnv: [NVIDIA_MOFED]}
- {vendors: [nvidia, gaudi, ascend]}
- {sharing: [{scheme: kai}]}
- {sharing: [{scheme: hami, writers: [writer]}]}

# Each is the data of a ConfigMap or a Secret. It is created, and put in the place of each other one.
sources:
- {}
- {HF_TOKEN: made-up}
- {NVIDIA_VISIBLE_DEVICES: all}
- {NVIDIA_VISIBLE_DEVICES: void}
- {NVIDIA_VISIBLE_DEVICES: all, HF_TOKEN: made-up}
- {NVIDIA_MOFED: enabled}
- {HABANA_VISIBLE_DEVICES_X: all}
- {CUDA_DEVICE_MEMORY_LIMIT_0: 9g}
