# NVIDIA. nvidia-gpu-env.yaml has the rest of this row, under its other spelling.
- name: the default row knows GPUs, time slices and MIG slices
  policy: &nvidia {features: {accelerators: {}}}
  pod:
    spec:
      containers:
      - {name: a, resources: &gpu {limits: {nvidia.com/gpu: 1}}}
      - {name: b, resources: {limits: {nvidia.com/gpu.shared: 1}}}
      - {name: c, resources: {limits: {nvidia.com/mig-1g.10gb.shared: 1}}}
      - {name: d}
  changed: {~c/3/env: [&void {name: NVIDIA_VISIBLE_DEVICES, value: void}]}
  applied: NS-p/accelerators
- name: a renamed GPU gets void, and a warning that names the setting
  policy: *nvidia
  container: &renamed {resources: {limits: {nvidia.com/a100: 1}}}
  warned: [nvidia.com/a100, resourceRegex]
  changed: {~c/0/env: [*void]}
- name: a pattern adds to the built-in ones
  policy: {features: {accelerators: {resourceRegex: {nvidia: ['^nvidia\.com/a100$']}}}}
  pod: {spec: {containers: [{name: a, <<: *renamed}, {name: b, resources: *gpu}]}}
- name: RDMA and NVSwitch devices are not to be had by a variable
  policy: *nvidia
  container: &switched {resources: *gpu, env: [&mofed {name: NVIDIA_MOFED, value: enabled}, {name: NVIDIA_NVSWITCH, value: $(ON)}]}
  denied: [NVIDIA_MOFED, NVIDIA_NVSWITCH, allowEnv]
- {name: switched off they are harmless, policy: *nvidia, container: {resources: *gpu, env: [{name: NVIDIA_MOFED, value: disabled}]}}
- name: allowEnv lets one through, and no other
  policy: &rdma {features: {accelerators: {requests: Remove, allowEnv: [NVIDIA_MOFED]}}}
  container: *switched
  warned: [NVIDIA_NVSWITCH]
  changed: {~c/0/env: [*mofed]}
- name: only if every guard allows it, under either spelling
  policies: {a: *rdma, b: &old {features: {nvidiaGpuEnv: {}}}}
  container: {resources: *gpu, env: [*mofed]}
  denied: ['policy "NS-b"', NVIDIA_MOFED]
- name: a guard of another vendor has no say in that
  policies: {a: *rdma, b: {features: {accelerators: {vendors: [iluvatar]}}}}
  container: {resources: *gpu, env: [*mofed, &no-ix {name: IX_VISIBLE_DEVICES, value: void}]}
- name: the two spellings run as one, and pool their patterns
  policies: {a: *nvidia, b: {features: {nvidiaGpuEnv: {resourceRegex: [a100]}}}}
  pod: {spec: {containers: [{name: a, <<: *renamed}, {name: b}]}}
  changed: {~c/1/env: [*void]}

# AMD
- name: every container gets none, and keeps what only a library reads
  policy: &amd {features: {accelerators: {vendors: [amd]}}}
  pod:
    spec:
      initContainers: [{name: setup}]
      containers: [{name: train, resources: {limits: {amd.com/cpx_nps4: 1}}, env: [&hip {name: HIP_VISIBLE_DEVICES, value: "0"}]}]
  changed: {/spec/initContainers/0/env: [&no-amd {name: AMD_VISIBLE_DEVICES, value: none}], ~c/0/env: [*hip, *no-amd]}
- {name: none stays beside an AMD GPU, policy: *amd, container: {resources: &amd-gpu {limits: {amd.com/gpu: 1}}, env: [*no-amd]}}
- name: AMD's variable is denied, even beside a GPU
  policy: *amd
  container: {resources: *amd-gpu, env: [&all-amd {name: AMD_VISIBLE_DEVICES, value: All}]}
  denied: [sets AMD_VISIBLE_DEVICES, request amd.com/gpu]
- {name: so is any resource of Docker's, policy: *amd, container: {env: [*no-amd, {name: DOCKER_RESOURCE_X, value: "0-7"}]}, denied: [DOCKER_RESOURCE_X]}
- name: which an envFrom could bring into any container
  policy: {features: {accelerators: {vendors: [amd], envFrom: Deny}}}
  container: {envFrom: [{prefix: DOCKER_RESOURCE_MINE_, secretRef: {name: s}}]}
  denied: [envFrom that could set DOCKER_RESOURCE_*]
- {name: unless its prefix rules that out, policy: *amd, container: {env: [*no-amd], envFrom: [{prefix: APP_, secretRef: {name: s}}]}}
- {name: a debug container gets none, policy: *amd, debug: {name: shell}, changed: {/spec/ephemeralContainers/0/env: [*no-amd]}}
- {name: and cannot ask, policy: *amd, debug: {name: shell, env: [*all-amd]}, denied: [AMD_VISIBLE_DEVICES]}

# Gaudi
- name: Gaudi's word is none
  policy: &gaudi {features: {accelerators: {vendors: [gaudi]}}}
  pod: {spec: {containers: [{name: a, resources: &hpu {limits: {habana.ai/gaudi: 1}}, env: [{name: HABANA_VISIBLE_MODULES, value: "0"}]}, {name: b}]}}
  changed: {~c/1/env: [&no-gaudi {name: HABANA_VISIBLE_DEVICES, value: none}]}
- {name: void can mean every Gaudi, policy: *gaudi, container: {env: [{name: HABANA_VISIBLE_DEVICES, value: void}]}, denied: &gaudis [sets HABANA_VISIBLE_DEVICES]}
- {name: so can an empty value, policy: *gaudi, container: {env: [{name: HABANA_VISIBLE_DEVICES}]}, denied: *gaudis}
- {name: a longer name is read too, policy: *gaudi, container: {env: [{name: HABANA_VISIBLE_DEVICES_X, value: all}, *no-gaudi]}, denied: [HABANA_VISIBLE_DEVICES_X]}
- {name: even behind a prefix, policy: *gaudi, container: {env: [*no-gaudi], envFrom: [{prefix: HABANA_, secretRef: {name: s}}]}, denied: [could set HABANA_VISIBLE_DEVICES*]}
- {name: a plain envFrom has a guarded source, policy: *gaudi, container: {env: [*no-gaudi], envFrom: [{secretRef: {name: s}}]}}
- {name: none is removed beside a Gaudi, policy: *gaudi, container: {resources: *hpu, env: [*no-gaudi, *hip]}, warned: [hides its own Gaudi], changed: {~c/0/env: [*hip]}}

# Ascend
- name: a model, a slice and a count of cores are devices, and HAMi's memory is not
  policy: &ascend {features: {accelerators: {vendors: [ascend]}}}
  pod:
    spec:
      containers:
      - {name: a, resources: &npu {limits: {huawei.com/Ascend910: 1}}, env: [{name: ASCEND_RUNTIME_OPTIONS, value: NODRV}]}
      - {name: b, resources: {limits: {huawei.com/Ascend310P-4c.3cpu: 1}}}
      - {name: c, resources: {limits: {huawei.com/npu-core: 4}}}
      - {name: d, resources: {limits: {huawei.com/Ascend910B-memory: 2000}}}
  warned: ["scheme: hami"]
  changed: {~c/3/env: [&no-ascend {name: ASCEND_VISIBLE_DEVICES, value: void}]}
- {name: a list of chips is denied, policy: *ascend, container: {resources: *npu, env: [{name: ASCEND_VISIBLE_DEVICES, value: 0-7}]}, denied: &chips [sets ASCEND_VISIBLE_DEVICES]}
- {name: none would fail the container, policy: *ascend, container: {env: [{name: ASCEND_VISIBLE_DEVICES, value: none}]}, denied: *chips}
- {name: the switch for sockets is on at any value, policy: *ascend, container: {env: [{name: MOUNT_BY_RUNTIME_FOR_DP}]}, denied: [MOUNT_BY_RUNTIME_FOR_DP]}
- {name: and could come from an envFrom, policy: *ascend, container: {env: [*no-ascend], envFrom: [{prefix: MOUNT_, secretRef: {name: s}}]}, denied: [could set MOUNT_BY_RUNTIME_FOR_DP]}
- {name: a Pod cannot split a chip, policy: *ascend, container: {resources: *npu, env: [{name: ASCEND_VNPU_SPECS, value: vir02}]}, denied: [ASCEND_VNPU_SPECS]}
- name: a pinned Pod is denied an NPU that its node lacks
  policy: *ascend
  objects: [{apiVersion: v1, kind: Node, metadata: {name: NS}}]
  pod: {spec: {nodeName: NS}}
  container: {resources: *npu}
  denied: [cannot allocate]

# Iluvatar
- name: an unset variable would mean every Iluvatar GPU
  policy: &iluvatar {features: {accelerators: {vendors: [iluvatar]}}}
  pod: {spec: {containers: [{name: a, resources: {limits: {iluvatar.com/gpu: 1}}}, {name: b, resources: {limits: {iluvatar.ai/MR-V100-vgpu: 1}}}, {name: c}]}}
  changed: {~c/2/env: [*no-ix]}
- {name: Iluvatar's variable is denied, policy: *iluvatar, container: {env: [{name: IX_VISIBLE_DEVICES, value: all}]}, denied: [sets IX_VISIBLE_DEVICES]}

# A vendor of one's own
- name: a custom row works as NVIDIA's does
  policy: &acme {features: {accelerators: {vendors: [], custom: [&row {name: acme, resourceRegex: ['^acme\.example/xpu$'], variable: ACME_DEVICES, noDevices: none}]}}}
  pod: {spec: {containers: [{name: a, resources: {limits: {acme.example/xpu: 1}}}, {name: b}]}}
  changed: {~c/1/env: [{name: ACME_DEVICES, value: none}]}
- {name: its variable is denied, policy: *acme, container: {env: [{name: ACME_DEVICES, value: all}]}, denied: [sets ACME_DEVICES]}
- name: two policies that disagree on its word leave no valid Pod
  policies: {a: *acme, b: {features: {accelerators: {vendors: [], custom: [{<<: *row, name: other, noDevices: void}]}}}}
  denied: [both none and void]

# Several vendors
- name: one vendor's device opens no other's
  sample: strict
  container: {resources: *npu, securityContext: &safe {allowPrivilegeEscalation: false}}
  changed: {~c/0/env: [*no-amd, *no-gaudi, *no-ix, *void]}
- name: the strict sample denies each vendor's variable
  sample: strict
  container: {env: [*all-amd, {name: HABANA_VISIBLE_DEVICES, value: all}]}
  denied: [AMD_VISIBLE_DEVICES, HABANA_VISIBLE_DEVICES]
- name: one edit removes what several runtimes refuse
  policy: &both {features: {accelerators: {vendors: [nvidia, amd], requests: Remove}}}
  container: {env: [*all-amd, &swarm {name: DOCKER_RESOURCE_GPU, value: "0"}, *hip, {name: NVIDIA_VISIBLE_DEVICES, value: all}]}
  warned: [AMD_VISIBLE_DEVICES, DOCKER_RESOURCE_GPU, NVIDIA_VISIBLE_DEVICES]
  changed: {~c/0/env: [*hip, *no-amd, *void]}
- name: what two runtimes read follows the stricter
  policies: {a: {features: {accelerators: {vendors: [amd], requests: Remove}}}, b: *nvidia}
  container: {env: [*swarm]}
  denied: ['policy "NS-b"']
- name: a CDI annotation loses the devices of the guarded vendors
  policy: *both
  pod: {metadata: {annotations: {cdi.k8s.io/a: "k8s.gpu.amd.com/gpu=0,intel.com/gaudi=0,all"}}}
  container: {env: [*no-amd, *void]}
  warned: [cdi.k8s.io/a]
  changed: {/metadata/annotations/cdi.k8s.io~1a: intel.com/gaudi=0}
- name: each vendor has its CDI kinds
  sample: strict
  pod: {metadata: {annotations: {cdi.k8s.io/a: amd.com/gpu=all, cdi.k8s.io/b: intel.com/gaudi=0, cdi.k8s.io/c: ascend.com/npu=0, cdi.k8s.io/d: iluvatar.com/gpu=0}}}
  denied: [cdi.k8s.io/a, cdi.k8s.io/b, cdi.k8s.io/c, cdi.k8s.io/d]
- {name: an update cannot add one, policy: *amd, update: {/metadata/annotations/cdi.k8s.io~1a: amd.com/gpu=0}, denied: [cdi.k8s.io/a]}
- {name: an injector gives any vendor's devices, policy: *gaudi, pod: {metadata: {annotations: {devices.nri.io/pod: "[]"}}}, denied: [devices.nri.io]}

# Modes and exemptions
- {name: Warn says what it would do, policy: {<<: *amd, mode: Warn}, container: {env: [*all-amd]}, warned: [would deny, AMD_VISIBLE_DEVICES]}
- name: an exemption from accelerators lifts the other spelling too
  policy: {<<: *old, exemptions: [{name: e, from: [accelerators], namespaces: [NS]}]}
  container: &greedy {env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}
- name: unless a rule has that name
  policy:
    <<: *old
    rules: [{name: accelerators, validations: [{expression: "false"}]}]
    exemptions: [{name: e, from: [accelerators], namespaces: [NS]}]
  container: *greedy
  denied: [sets NVIDIA_VISIBLE_DEVICES]
- name: one from nvidiaGpuEnv lifts just that row
  policy: {<<: *both, exemptions: [{name: e, from: [nvidiaGpuEnv], namespaces: [NS]}]}
  container: {env: [&all {name: NVIDIA_VISIBLE_DEVICES, value: all}]}
  changed: {~c/0/env: [*all, *no-amd]}
- name: and its image cannot be swapped
  policy: {<<: *nvidia, exemptions: [{name: e, from: [nvidiaGpuEnv], users: [creator], images: [example/app*]}]}
  container: *greedy
  update: {~c/0/image: example/shell:1}
  denied: [sets NVIDIA_VISIBLE_DEVICES]
- {name: the node-agents sample guards other namespaces, sample: node-agents, container: {securityContext: *safe}, changed: {~c/0/env: [*no-amd, *void]}}

# In rules
- name: accelerators() counts every built-in row, and no share or zero
  policy:
    rules: [{name: count, validations: [{expression: "object.spec.containers.map(c, accelerators(c)) == [6, 0, 2, 1, 0]"}]}]
  pod:
    spec:
      containers:
      - {name: a, resources: {limits: {nvidia.com/mig-1g.10gb: 3, amd.com/gpu: 2, habana.ai/gaudi: 1000m, cpu: 9}}}
      - {name: b, resources: {limits: {nvidia.com/gpu: 0, nvidia.com/gpumem: 9, nvidia.com/a100: 9, example.com/vf: 9}}}
      - {name: c, resources: {limits: {volcano.sh/vgpu-number: 2, volcano.sh/vgpu-memory: 9}}}
      - {name: d, resources: {limits: {aliyun.com/gpu-mem: 16}}}
      - {name: e}
- name: and its own policy's patterns, but not another's
  policies:
    a:
      features: {accelerators: {vendors: [], custom: [*row]}}
      rules: [{name: count, validations: [{expression: "accelerators(object.spec.containers[0]) == 2"}]}]
    b: {rules: [{name: count, validations: [{expression: "accelerators(object.spec.containers[0]) == 0"}]}]}
  container: {resources: {limits: {acme.example/xpu: 2}}}

# Privilege.
- name: a privileged container sees every device
  policy: {features: {accelerators: {requests: Remove}}}
  container: &seesAll {securityContext: {privileged: true}, resources: {limits: {nvidia.com/gpu: 1}}}
  denied: [privileged=true, every device]
- {name: unless securityContext is there to decide, policy: {features: {accelerators: {}, securityContext: {privileged: Ignore}}}, container: *seesAll}
- {name: or podSecurity, policy: {features: {accelerators: {}, podSecurity: {allow: {checks: [privileged]}}}}, container: *seesAll}
- {name: one that is off decides nothing, policy: {features: {accelerators: {}, securityContext: {enabled: false}}}, container: *seesAll, denied: [privileged=true]}
- {name: nvidiaGpuEnv leaves privilege alone, policy: {features: {nvidiaGpuEnv: {}}}, container: *seesAll}

- name: a resource that the Pod's network names is a NIC, and gets no advice
  policy: {features: {accelerators: {}}}
  networks: {rail: {resourceName: nvidia.com/mlnxnics}}
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: rail}}}
  container: {resources: {limits: {nvidia.com/mlnxnics: 1}}}
  changed: {~c/0/env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]}

# Claims
- name: a Pod has only so many claims
  needsRecentServer: true
  policy: &claims {features: {accelerators: {vendors: [], claims: {maxPerPod: 1, classes: [{name: gpu.nvidia.com, maxDevices: 2}]}}}}
  pod: {spec: {resourceClaims: [&claim {name: a, resourceClaimTemplateName: t}, {name: b, resourceClaimName: c}]}}
  denied: [the Pod has 2 resource claims]
- {name: one will do, needsRecentServer: true, policy: *claims, pod: {spec: {resourceClaims: [*claim]}}}
- {name: a limit on a class is held to its cap, needsRecentServer: true, policy: *claims, container: {resources: {limits: {deviceclass.resource.kubernetes.io/gpu.nvidia.com: "3"}}}, denied: [can get 3 devices]}
- {name: and to the classes, needsRecentServer: true, policy: *claims, container: {resources: {limits: {deviceclass.resource.kubernetes.io/other.example: "1"}}}, denied: [other.example]}
