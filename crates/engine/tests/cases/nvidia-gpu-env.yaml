- name: no GPU gets void, after the other variables
  policy: &deny {features: {nvidiaGpuEnv: {}}}
  container: {env: [{name: A, value: b}], envFrom: [{configMapRef: {name: c}}]}
  changed: {~c/0/env: [{name: A, value: b}, &void {name: NVIDIA_VISIBLE_DEVICES, value: void}]}
- name: a limit of zero is no GPU, however it is spelt
  policy: *deny
  container: {resources: {limits: {nvidia.com/gpu: 0m}}}
  changed: {~c/0/env: [*void]}
- name: a GPU, a shared GPU and a MIG slice get no entry
  policy: *deny
  pod:
    spec:
      initContainers: [{name: a, resources: {limits: {nvidia.com/gpu.shared: 1000m}}}]
      containers: [{name: b, resources: &gpu {limits: {nvidia.com/gpu: 1}}}, {name: c, resources: {limits: {nvidia.com/mig-2g.10gb: 1}}}]
- name: void is kept
  policy: *deny
  container: {env: [*void]}
- name: void is removed beside a GPU
  policy: *deny
  container: {resources: *gpu, env: [*void, {name: A, value: b}]}
  warned: [hides its own GPU]
  changed: {~c/0/env: [{name: A, value: b}]}
- name: all is denied, even beside a GPU
  policy: *deny
  container: {resources: *gpu, env: [&all {name: NVIDIA_VISIBLE_DEVICES, value: all}]}
  denied: &asks ['container "main" sets NVIDIA_VISIBLE_DEVICES; remove it and request nvidia.com/gpu']
- {name: an empty value is denied, policy: *deny, container: {env: [{name: NVIDIA_VISIBLE_DEVICES}]}, denied: *asks}
- {name: VOID is a device, policy: *deny, container: {env: [{name: NVIDIA_VISIBLE_DEVICES, value: VOID}]}, denied: *asks}
- {name: a duplicate is denied, policy: *deny, container: {env: [*all, *void]}, denied: *asks}
- {name: none is denied, policy: *deny, container: {env: [&none {name: NVIDIA_VISIBLE_DEVICES, value: none}]}, denied: *asks}
- name: valueFrom is denied
  policy: *deny
  container: {env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: c, key: k}}}]}
  denied: *asks
- name: none is kept under allowNone
  policy: &lenient {features: {nvidiaGpuEnv: {allowNone: true}}}
  container: {env: [*none]}
- name: allowNone holds only if every policy allows it
  policies: {a: *lenient, b: *deny}
  container: {env: [*none]}
  denied: *asks
- name: requests are removed without preventPodCreation
  policy: &remove {features: {nvidiaGpuEnv: {preventPodCreation: false}}}
  container: {env: [*all, {name: A, value: b}, &swarm {name: DOCKER_RESOURCE_GPU, value: "0"}, *all]}
  warned: [NVIDIA_VISIBLE_DEVICES, DOCKER_RESOURCE_GPU]
  changed: {~c/0/env: [{name: A, value: b}, *void]}
- name: preventPodCreation holds if any policy says so
  policies: {a: {<<: *remove, priority: 9}, b: *deny}
  container: {env: [*all]}
  denied: ['policy "NS-b"']
- {name: DOCKER_RESOURCE_GPU is denied, policy: *deny, container: {env: [*swarm]}, denied: [DOCKER_RESOURCE_GPU]}
- name: a device mount is found behind a winding path
  policy: *deny
  pod: &volume {spec: {volumes: [{name: v, emptyDir: {}}]}}
  container: {volumeMounts: [{name: v, mountPath: "var//lib/../run/./nvidia-container-devices/all"}]}
  denied: [/var/run/nvidia-container-devices]
- name: a device mount needs no slash
  policy: *deny
  pod: *volume
  container: {volumeMounts: [{name: v, mountPath: /var/run/nvidia-container-devicesall}]}
  denied: [/var/run/nvidia-container-devices]
- name: a device mount is removed, and its neighbour stays
  policy: *remove
  pod: *volume
  container:
    env: [*void]
    volumeMounts: [{name: v, mountPath: /var/run/nvidia-container-devices/0}, &other {name: v, mountPath: /var/run/nvidia}]
  warned: [nvidia-container-devices]
  changed: {~c/0/volumeMounts/0: *other, ~c/0/volumeMounts/1: null}
- name: CDI annotations are denied
  policy: *deny
  pod: &cdi
    metadata:
      annotations:
        nvidia.cdi.k8s.io: all
        nvidia.cdi.k8s.io/container.main: all
        cdi.k8s.io/mixed: nvidia.com/gpu=0,example.com/fpga=1
        cdi.k8s.io/other: example.com/fpga=0
  denied: ['"nvidia.cdi.k8s.io"', nvidia.cdi.k8s.io/container.main, cdi.k8s.io/mixed]
- name: CDI annotations lose only NVIDIA's devices
  policy: *remove
  pod: *cdi
  container: {env: [*void]}
  warned: [cdi.k8s.io/mixed]
  changed:
    /metadata/annotations/nvidia.cdi.k8s.io: null
    /metadata/annotations/nvidia.cdi.k8s.io~1container.main: null
    /metadata/annotations/cdi.k8s.io~1mixed: example.com/fpga=1
- {name: a debug container would inherit them, policy: *remove, pod: *cdi, debug: {name: shell}, denied: ['"shell" would get GPUs']}
- name: a swapped image would too
  policy: {<<: *deny, exemptions: [{name: e, from: ["*"], users: [creator], images: [example/app*]}]}
  pod: *cdi
  container: {env: [*void]}
  update: {~c/0/image: example/shell:1}
  denied: [cdi.k8s.io/mixed]
- name: envFrom beside a GPU, Warn
  policy: *deny
  container: &sourced {resources: *gpu, envFrom: [{secretRef: {name: s}}]}
- name: a policy that selects Pods guards no source, and warns
  policy: {match: {podSelector: {matchLabels: {a: b}}}, features: {accelerators: {}}}
  pod: {metadata: {labels: {a: b}}}
  container: *sourced
  warned: [could set NVIDIA_VISIBLE_DEVICES]
- {name: "envFrom beside a GPU, Ignore", policy: {features: {nvidiaGpuEnv: {gpuContainerEnvFrom: Ignore}}}, container: *sourced}
- name: envFrom beside a GPU, Deny
  sample: strict
  container: *sourced
  denied: [envFrom]
- name: a prefix that cannot produce the name is harmless
  policy: {features: {nvidiaGpuEnv: {gpuContainerEnvFrom: Deny}}}
  container: {resources: *gpu, envFrom: [{prefix: APP_, secretRef: {name: s}}, {prefix: NVIDIA_VISIBLE_DEVICES, secretRef: {name: s}}]}
- name: patterns are joined
  policies: {a: *deny, b: {features: {nvidiaGpuEnv: {resourceRegex: ["^volcano.sh/vgpu-"]}}}}
  container: {resources: {limits: {volcano.sh/vgpu-number: 1}}}
- name: a pinned Pod keeps the GPU that its node has
  policy: *deny
  objects: &node [{apiVersion: v1, kind: Node, metadata: {name: NS}, status: {capacity: {nvidia.com/gpu: 2, nvidia.com/mig-1g.5gb: 0}}}]
  pod: &pinned {spec: {nodeName: NS}}
  container: {resources: *gpu}
- name: a pinned Pod is denied what its node lacks
  policy: *deny
  objects: *node
  pod: *pinned
  container: &slice {resources: {limits: {nvidia.com/mig-1g.5gb: 1}}}
  denied: ['node "NS" cannot allocate']
- name: or else counts as having no GPU
  policy: *remove
  objects: *node
  pod: *pinned
  container: *slice
  warned: [cannot allocate]
  changed: {~c/0/env: [*void]}
- name: a node that does not exist has nothing
  policy: *deny
  objects: [{apiVersion: v1, kind: Node, metadata: {name: NS-other}}]
  pod: *pinned
  container: {resources: *gpu}
  denied: [cannot allocate]

# Shares of a GPU
- name: a share with no GPU beside it gets void, whatever the pattern
  policy: {features: {nvidiaGpuEnv: {resourceRegex: [nvidia.com, volcano.sh, koordinator.sh]}}}
  pod:
    spec:
      containers:
      - {name: a, resources: {limits: {nvidia.com/gpu: 0, nvidia.com/gpumem: 1, nvidia.com/gpumem-percentage: 1}}}
      - {name: b, resources: {limits: {nvidia.com/gpucores: 1, nvidia.com/priority: 1, koordinator.sh/gpu-core: 1}}}
      - {name: c, resources: {limits: {volcano.sh/vgpu-memory: 1, volcano.sh/vgpu-memory-percentage: 1, volcano.sh/vgpu-cores: 1}}}
      - {name: d, resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 1}}}
      - {name: e, resources: {limits: {volcano.sh/vgpu-number: 1, volcano.sh/vgpu-memory: 1}}}
  warned: [request nvidia.com/gpu beside it, "scheme: hami", "scheme: volcano", "scheme: koordinator"]
  changed: {~c/0/env: [*void], ~c/1/env: [*void], ~c/2/env: [*void]}
- name: a device class of DRA gets void, which does it no harm
  policy: {features: {nvidiaGpuEnv: {resourceRegex: [nvidia.com]}}}
  container: {resources: {limits: {deviceclass.resource.kubernetes.io/gpu.nvidia.com: 1}}}
  changed: {~c/0/env: [*void]}

# The runtime's other variables
- name: IMEX channels and MIG control are denied beside a GPU
  policy: *deny
  container: &controlling
    resources: *gpu
    env:
    - {name: NVIDIA_IMEX_CHANNELS, value: "0"}
    - &library {name: CUDA_VISIBLE_DEVICES, value: "0"}
    - {name: NVIDIA_MIG_CONFIG_DEVICES, value: all}
    - {name: NVIDIA_MIG_MONITOR_DEVICES, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  denied: &controls [NVIDIA_IMEX_CHANNELS, NVIDIA_MIG_CONFIG_DEVICES, NVIDIA_MIG_MONITOR_DEVICES]
- {name: or removed, policy: *remove, container: *controlling, warned: *controls, changed: {~c/0/env: [*library]}}
- name: a debug container cannot set them either
  policy: *deny
  debug: {name: shell, env: [{name: NVIDIA_MIG_MONITOR_DEVICES, value: all}]}
  denied: [NVIDIA_MIG_MONITOR_DEVICES]
- name: nor can an envFrom whose prefix leads to one
  policy: {features: {nvidiaGpuEnv: {gpuContainerEnvFrom: Deny}}}
  container: {resources: *gpu, envFrom: [{prefix: NVIDIA_IMEX_, secretRef: {name: s}}]}
  denied: [envFrom that could set NVIDIA_IMEX_CHANNELS]
- name: beside none they act too
  policy: *lenient
  container: {env: [*none], envFrom: [{prefix: NVIDIA_, secretRef: {name: s}}]}
  denied: [envFrom that could set NVIDIA_IMEX_CHANNELS]

# Annotations that name no vendor
- name: a bare name in a CDI annotation is a GPU
  policy: *remove
  pod: {metadata: {annotations: {cdi.k8s.io/a: all, cdi.k8s.io/b: "0,amd.com/gpu=0,management.nvidia.com/gpu=1", cdi.k8s.io/c: ""}}}
  container: {env: [*void]}
  warned: [cdi.k8s.io/a, cdi.k8s.io/b]
  changed: {/metadata/annotations/cdi.k8s.io~1a: null, /metadata/annotations/cdi.k8s.io~1b: amd.com/gpu=0}
- name: the device injectors' annotations are denied
  policy: *deny
  pod:
    metadata:
      annotations:
        devices.gke.io/container.main: "- path: /dev/nvidia0"
        devices.nri.io: &renamed "- {path: /dev/harmless, type: c, major: 195, minor: 0}"
        devices.noderesource.dev/pod: *renamed
        cdi-devices.nri.io/container.main: "- nvidia.com/gpu=all"
        cdi-devices.noderesource.dev: "- nvidia.com/gpu=all"
        mounts.nri.io/pod: &request "- {source: /dev/null, destination: /var/run/nvidia-container-devices/all}"
        mounts.noderesource.dev: *request
  denied: [devices.gke.io, '"devices.nri.io', '"devices.noderesource.dev', cdi-devices.nri.io, cdi-devices.noderesource.dev, mounts.nri.io, mounts.noderesource.dev]
- name: annotations that only look like them stay
  policy: *deny
  pod: {metadata: {annotations: {io-priority.nri.io/pod: a, example.com/devices.nri.io: b, devices.gke.io.example.com/c: d}}}
  container: {env: [*void]}
- {name: an update cannot add a bare name, policy: *deny, update: {/metadata/annotations/cdi.k8s.io~1a: all}, denied: [cdi.k8s.io/a]}
- {name: nor an injector's annotation, policy: *deny, update: {/metadata/annotations/devices.nri.io: "[]"}, denied: [devices.nri.io]}
- name: nor one that waits for a debug container
  policy: *deny
  update: {/metadata/annotations/devices.gke.io~1container.shell: "[]"}
  denied: [devices.gke.io/container.shell]
- name: a debug container cannot take up one that an older Pod has
  policy: *deny
  pod: &injected {metadata: {annotations: {devices.gke.io/container.shell: "[]"}}}
  debug: {name: shell}
  denied: ['"shell" would get GPUs']
- {name: one of another name can be added, policy: *deny, pod: *injected, debug: {name: other}, changed: {/spec/ephemeralContainers/0/env: [*void]}}
