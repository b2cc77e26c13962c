# KAI. Its Pods are written as its webhook leaves them.
- name: a fraction keeps its variable and its envFrom
  sample: kai
  namespaceLabels: &tenant {tenant: "true"}
  pod:
    metadata: &fraction {annotations: {gpu-fraction: "0.5", runai/shared-gpu-configmap: job-shared-gpu}}
    spec:
      schedulerName: kai-scheduler
      containers:
      - &first
        name: main
        env: [&bound {name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: job-shared-gpu-0, key: NVIDIA_VISIBLE_DEVICES}}}]
        envFrom: [&evar {configMapRef: {name: job-shared-gpu-0-evar}}]
        securityContext: &safe {allowPrivilegeEscalation: false}
      - {name: logs, securityContext: *safe}
  changed: {~c/1/env: [&void {name: NVIDIA_VISIBLE_DEVICES, value: void}]}
- name: an init container can have the fraction
  policy: &kai {features: {accelerators: {envFrom: Deny, sharing: [{scheme: kai}]}}}
  pod:
    metadata: {annotations: {gpu-memory: "2000", gpu-fraction-container-name: b, runai/shared-gpu-configmap: job-shared-gpu}}
    spec:
      schedulerName: kai-scheduler
      initContainers:
      - {name: a, env: [*void]}
      - {name: b, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: job-shared-gpu-i1, key: NVIDIA_VISIBLE_DEVICES}}}]}
  container: {env: [*void]}
- name: without the scheme, the denial names it
  policy: &plain {features: {accelerators: {}}}
  pod: &shared {metadata: *fraction, spec: {schedulerName: kai-scheduler}}
  container: *first
  denied: ["{scheme: kai} under features.accelerators.sharing"]
- name: every guard must have the scheme
  policies: {a: *kai, b: {features: {nvidiaGpuEnv: {}}}}
  pod: *shared
  container: *first
  denied: ['policy "NS-b"', "scheme: kai"]
- {name: another scheduler is a forgery, policy: *kai, pod: {metadata: *fraction}, container: *first, denied: [scheduler is not "kai-scheduler"]}
- name: unless the policy names it
  policy: {features: {accelerators: {sharing: [{scheme: kai, schedulerName: runai-scheduler}]}}}
  pod: {metadata: *fraction, spec: {schedulerName: runai-scheduler}}
  container: *first
- {name: so is a pinned Pod, policy: *kai, pod: &pinned {metadata: *fraction, spec: {schedulerName: kai-scheduler, nodeName: a}}, container: *first, denied: [names its node]}
- name: and a Pod that asks for no fraction
  policy: *kai
  pod: {metadata: {annotations: {runai/shared-gpu-configmap: job-shared-gpu}}, spec: {schedulerName: kai-scheduler}}
  container: *first
  denied: [has no fraction]
- name: and a second container
  policy: *kai
  pod: {metadata: *fraction, spec: {schedulerName: kai-scheduler, containers: [*first, {name: b, env: [*bound]}]}}
  denied: ['"b" sets', has no fraction]
- {name: and a debug container, policy: *kai, pod: *shared, container: *first, debug: {name: shell, env: [*bound]}, denied: ['"shell" sets']}
- name: and a ConfigMap that nothing protects
  policy: *kai
  pod: {metadata: {annotations: {gpu-fraction: "0.5", runai/shared-gpu-configmap: mine}}, spec: {schedulerName: kai-scheduler}}
  container: {env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: mine-0, key: NVIDIA_VISIBLE_DEVICES}}}]}
  denied: [does not end in -shared-gpu]
- name: and another Pod's ConfigMap
  policy: *kai
  pod: *shared
  container: {env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: other-shared-gpu-0, key: NVIDIA_VISIBLE_DEVICES}}}]}
  denied: &other-key [in the ConfigMap "job-shared-gpu-0"]
- name: and another key
  policy: *kai
  pod: *shared
  container: {env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: job-shared-gpu-0, key: GPU_PORTION}}}]}
  denied: *other-key
- name: and an optional key
  policy: *kai
  pod: *shared
  container: {env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: job-shared-gpu-0, key: NVIDIA_VISIBLE_DEVICES, optional: true}}}]}
  denied: [it is optional]
- name: and a second entry behind the sound one
  policy: *kai
  pod: *shared
  container: {env: [*bound, {name: NVIDIA_VISIBLE_DEVICES, value: all}]}
  denied: [sets NVIDIA_VISIBLE_DEVICES]
- name: a fraction's own envFrom could still set the other variables
  policy: *kai
  pod: *shared
  container: {env: [*bound], envFrom: [*evar, {secretRef: {name: job-shared-gpu-0-evar}}]}
  denied: [envFrom that could set]
- name: a fraction that KAI's webhook passed over gets void, and is told
  policy: *kai
  pod: {metadata: {annotations: {gpu-fraction: "0.5"}}}
  warned: [has not seen its fraction, "early: true"]
  changed: {~c/0/env: [*void]}
- {name: a fraction cannot be dropped, policy: *kai, pod: *shared, container: *first, update: {/metadata/annotations/gpu-fraction: null}, denied: ['"gpu-fraction" is changed']}
- {name: or moved, policy: *kai, pod: *shared, container: *first, update: {/metadata/annotations/gpu-fraction-container-name: b}, denied: [gpu-fraction-container-name]}
- {name: or given another ConfigMap, policy: *kai, pod: *shared, container: *first, update: {/metadata/annotations/runai~1shared-gpu-configmap: b-shared-gpu}, denied: [runai/shared-gpu-configmap]}
- {name: a bound fraction can change its image, policy: *kai, pod: *pinned, container: *first, update: {~c/0/image: example/app:2}}
- name: KAI's limit for HAMi's library passes where both run
  policy: {features: {accelerators: {sharing: [{scheme: kai}, {scheme: hami}]}}}
  pod: *shared
  container: {env: [*bound, {name: CUDA_DEVICE_MEMORY_LIMIT, valueFrom: {configMapKeyRef: {name: job-shared-gpu-0, key: CUDA_DEVICE_MEMORY_LIMIT, optional: true}}}]}

# HAMi
- name: HAMi's Pod passes, with its hints and what its webhook adds
  sample: hami
  namespaceLabels: *tenant
  pod:
    metadata: {annotations: {hami.io/gpu-scheduler-policy: binpack}}
    spec:
      schedulerName: hami-scheduler
      containers:
      - name: a
        resources: &vgpu {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 3000, nvidia.com/gpucores: 30}}
        env: [{name: CUDA_TASK_PRIORITY, value: "1"}, {name: GPU_CORE_UTILIZATION_POLICY, value: force}, &controlled {name: CUDA_DISABLE_CONTROL, value: "false"}]
        securityContext: *safe
      - {name: b, env: [&none {name: NVIDIA_VISIBLE_DEVICES, value: none}], securityContext: *safe}
- {name: "without the scheme, the denial of none names it", policy: *plain, container: {env: [*none]}, denied: ["scheme: hami"]}
- name: a share beside no GPU gets void, and is told
  policy: &hami {features: {accelerators: {sharing: [{scheme: hami}]}}}
  container: {resources: {limits: {nvidia.com/gpu: 0, nvidia.com/gpumem: 1}}}
  warned: [request nvidia.com/gpu beside it]
  changed: {~c/0/env: [*void]}
- name: the library's limits cannot be switched off or raised
  policy: *hami
  container: &unlimited
    resources: *vgpu
    env:
    - {name: CUDA_DISABLE_CONTROL, value: t}
    - {name: CUDA_DEVICE_MEMORY_LIMIT, value: 80g}
    - {name: CUDA_DEVICE_MEMORY_LIMIT_0, value: 80g}
    - {name: CUDA_DEVICE_SM_LIMIT_1, value: "0"}
    - {name: CUDA_DEVICE_MEMORY_SHARED_CACHE, value: /tmp/a}
    - {name: CUDA_OVERSUBSCRIBE, value: "true"}
    - {name: CUDA_REDIRECT, value: /tmp/a}
    - {name: ACTIVE_OOM_KILLER, value: "false"}
  denied: &limits [CUDA_DISABLE_CONTROL, CUDA_DEVICE_MEMORY_LIMIT;, LIMIT_0, SM_LIMIT_1, SHARED_CACHE, CUDA_OVERSUBSCRIBE, CUDA_REDIRECT, ACTIVE_OOM_KILLER]
- {name: without the scheme they are refused beside its share, policy: *plain, container: *unlimited, denied: [CUDA_OVERSUBSCRIBE]}
- {name: what one policy's scheme refuses is refused, policies: {a: *plain, b: *hami}, container: {env: [{name: CUDA_REDIRECT, value: a}]}, denied: ['policy "NS-b"']}
- name: a new Pod cannot bring an allocation, whoever sends it
  policy: *hami
  user: &hami-scheduler system:serviceaccount:kube-system:hami-scheduler
  pod: &allocated
    metadata:
      annotations:
        hami.io/vgpu-devices-to-allocate: a
        hami.io/vgpu-devices-allocated: a
        hami.io/vgpu-mig-allocations: a
        hami.io/vgpu-node: a
        hami.io/vgpu-time: a
        hami.io/bind-phase: a
        hami.io/bind-time: a
  denied: [to-allocate, devices-allocated, mig-allocations, vgpu-node, vgpu-time, bind-phase, bind-time]
- name: or it is removed
  policy: {features: {accelerators: {requests: Remove, sharing: [{scheme: hami}]}}}
  pod: {metadata: {annotations: {hami.io/vgpu-node: a}}}
  container: {resources: *vgpu}
  warned: [hami.io/vgpu-node]
  changed: {/metadata/annotations/hami.io~1vgpu-node: null}
- {name: its scheduler can write one, policy: *hami, user: *hami-scheduler, update: &allocate {/metadata/annotations/hami.io~1vgpu-devices-to-allocate: b}}
- {name: and its device plugin, policy: *hami, user: "system:serviceaccount:kube-system:hami-device-plugin", pod: *allocated, update: *allocate}
- {name: a tenant cannot add one, policy: *hami, update: *allocate, denied: &not-a-writer [not among the writers]}
- {name: or change it, policy: *hami, pod: *allocated, update: *allocate, denied: *not-a-writer}
- {name: or remove it, policy: *hami, pod: *allocated, update: {/metadata/annotations/hami.io~1bind-phase: null}, denied: *not-a-writer}
- {name: but can change the image beside it, policy: *hami, pod: *allocated, update: {~c/0/image: example/app:2}}
- name: a policy's writers replace the default ones, and every policy must list the user
  policies: {a: *hami, b: {features: {accelerators: {sharing: [{scheme: hami, writers: [other]}]}}}}
  user: *hami-scheduler
  update: *allocate
  denied: ['policy "NS-b"']
- name: no rule stands in the scheduler's way, in this policy or another
  policies:
    a: {<<: *hami, rules: &never [{name: never, validations: [{expression: "false"}]}]}
    b: {rules: *never}
  user: *hami-scheduler
  update: *allocate

# Volcano's vGPU
- name: a virtual GPU is a device
  policy: &volcano {features: {accelerators: {sharing: [{scheme: volcano}]}}}
  pod: {metadata: {annotations: {volcano.sh/vgpu-mode: hami-core}}}
  container: &virtual {resources: {limits: {volcano.sh/vgpu-number: 1, volcano.sh/vgpu-memory: 3000}}}
- {name: without the scheme it is refused, policy: *plain, container: *virtual, denied: ["scheme: volcano"]}
- name: its memory alone is not
  policy: *volcano
  container: {resources: {limits: {volcano.sh/vgpu-memory: 3000}}}
  warned: [request volcano.sh/vgpu-number]
  changed: {~c/0/env: [*void]}
- {name: Volcano has the same library, policy: *volcano, container: *unlimited, denied: *limits}
- {name: which any value switches off, policy: *volcano, container: {<<: *virtual, env: [*controlled]}, denied: [CUDA_DISABLE_CONTROL]}
- name: a new Pod cannot bring Volcano's allocation
  policy: *volcano
  pod:
    metadata:
      annotations: {volcano.sh/devices-to-allocate: a, volcano.sh/vgpu-ids-new: a, volcano.sh/vgpu-node: a, volcano.sh/vgpu-time: a, volcano.sh/bind-phase: a, volcano.sh/bind-time: a}
  denied: [to-allocate, ids-new, vgpu-node, vgpu-time, bind-phase, bind-time]
- {name: Volcano can write it, policy: *volcano, user: &volcano-scheduler "system:serviceaccount:volcano-system:volcano-scheduler", update: &ids {/metadata/annotations/volcano.sh~1vgpu-ids-new: a}}
- {name: another scheme's scheduler cannot, policy: *volcano, user: *hami-scheduler, update: *ids, denied: *not-a-writer}

# Koordinator
- name: Koordinator's share gets void, which its node agent replaces
  policy: &koordinator {features: {accelerators: {sharing: [{scheme: koordinator}]}}}
  container: {resources: {limits: {koordinator.sh/gpu-core: 50}}}
  changed: {~c/0/env: [*void]}
- {name: so its annotation is a request, policy: *koordinator, pod: {metadata: {annotations: {scheduling.koordinator.sh/device-allocated: a}}}, denied: [device-allocated]}
- {name: which only its scheduler can add, policy: *koordinator, user: "system:serviceaccount:koordinator-system:koord-scheduler", update: &minor {/metadata/annotations/scheduling.koordinator.sh~1device-allocated: a}}
- {name: and no tenant, policy: *koordinator, update: *minor, denied: *not-a-writer}

# gpushare
- name: gpushare's memory is a GPU
  policy: &gpushare {features: {accelerators: {sharing: [{scheme: gpushare}]}}}
  container: &gigabytes {resources: {limits: {aliyun.com/gpu-mem: 3}}}
- {name: only under its scheme, policy: *plain, container: *gigabytes, denied: ["scheme: gpushare"]}
- {name: a new Pod cannot choose its GPU, policy: *gpushare, pod: {metadata: {annotations: {ALIYUN_COM_GPU_MEM_IDX: "0"}}}, denied: [ALIYUN_COM_GPU_MEM_IDX]}
- {name: the extender can, policy: *gpushare, user: "system:serviceaccount:kube-system:gpushare-schd-extender", update: &index {/metadata/annotations/ALIYUN_COM_GPU_MEM_IDX: "1"}}
- {name: an update cannot, policy: *gpushare, update: *index, denied: *not-a-writer}

# Ascend with Volcano
- name: a job reads the annotation that is named after its resource
  policy: &ascend {features: {accelerators: {vendors: [ascend], sharing: [{scheme: ascendVolcano}]}}}
  pod: &on-volcano {spec: {schedulerName: volcano}}
  container: &job
    resources: &npu {limits: {huawei.com/Ascend910: 1}}
    env: &from-annotation [{name: ASCEND_VISIBLE_DEVICES, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['huawei.com/Ascend910']"}}}]
- {name: "without the scheme, the denial of the job names it", policy: {features: {accelerators: {vendors: [ascend]}}}, pod: *on-volcano, container: *job, denied: ["scheme: ascendVolcano"]}
- {name: a job under another scheduler is a forgery, policy: *ascend, container: *job, denied: [scheduler is not "volcano"]}
- name: so is a pinned job
  policy: *ascend
  objects: [{apiVersion: v1, kind: Node, metadata: {name: NS}, status: {capacity: {huawei.com/Ascend910: 8}}}]
  pod: {spec: {schedulerName: volcano, nodeName: NS}}
  container: *job
  denied: [names its node]
- {name: and one with a limit of zero, policy: *ascend, pod: *on-volcano, container: {resources: {limits: {huawei.com/Ascend910: 0}}, env: *from-annotation}, denied: &other-field [has a limit on]}
- {name: or on another model, policy: *ascend, pod: *on-volcano, container: {resources: {limits: {huawei.com/Ascend310: 1}}, env: *from-annotation}, denied: *other-field}
- name: and one that reads an annotation which nothing guards
  policy: *ascend
  pod: *on-volcano
  container:
    resources: {limits: {huawei.com/Ascend910: 1, example.com/vf: 1}}
    env: [{name: ASCEND_VISIBLE_DEVICES, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['example.com/vf']"}}}]
  denied: *other-field
- name: and one that brings the annotation
  policy: *ascend
  pod: {<<: *on-volcano, metadata: {annotations: {huawei.com/Ascend910: Ascend910-0}}}
  container: *job
  denied: ['annotation "huawei.com/Ascend910"']
- {name: Volcano can write that, policy: *ascend, user: *volcano-scheduler, pod: *on-volcano, container: *job, update: &chip {/metadata/annotations/huawei.com~1Ascend910: Ascend910-0}}
- {name: the job's author cannot, policy: *ascend, pod: *on-volcano, container: *job, update: *chip, denied: *not-a-writer}

# GKE's GPUDirect
- name: the sidecar may see a node that its Pod holds whole, whatever other vendors are guarded
  policy: &gke {features: {accelerators: {vendors: [nvidia, iluvatar], sharing: [{scheme: gkeGpuDirect}]}}}
  pod:
    metadata: &direct
      annotations:
        devices.gke.io/container.rx: |+
          - path: /dev/nvidia0
          - path: "/dev/nvidia7"
          - path: /dev/nvidiactl
          - path: /dev/nvidia-uvm
          - path: /dev/dmabuf_import_helper

    spec:
      containers:
      - &eight {name: main, resources: {limits: {nvidia.com/gpu: 8}}, env: [&no-ix {name: IX_VISIBLE_DEVICES, value: void}]}
      - {name: rx, env: [*no-ix, *void]}
- {name: "without the scheme, the denial of the annotation names it", policy: *plain, pod: {metadata: *direct}, container: *eight, denied: ["scheme: gkeGpuDirect"]}
- {name: but not a node that it shares, policy: *gke, pod: {metadata: *direct}, container: {resources: {limits: {nvidia.com/gpu: 7}}}, denied: [all 8 GPUs]}
- {name: nor another device, policy: *gke, pod: {metadata: {annotations: {devices.gke.io/container.rx: "- path: /dev/sda"}}}, container: *eight, denied: &other-device [a line of it]}
- {name: nor one behind a carriage return, policy: *gke, pod: {metadata: {annotations: {devices.gke.io/container.rx: "- path: /dev/nvidia0\r- path: /dev/sda"}}}, container: *eight, denied: *other-device}
- {name: nor one by its numbers, policy: *gke, pod: {metadata: {annotations: {devices.gke.io/container.rx: "- path: /dev/nvidia0\n  major: 8"}}}, container: *eight, denied: *other-device}
- {name: nor by an update, policy: *gke, pod: {metadata: *direct}, container: *eight, update: {/metadata/annotations/devices.gke.io~1container.rx: "- path: /dev/mem"}, denied: *other-device}

# Early policies
- name: running early does not outrank a higher priority
  policies:
    a: {early: true, features: {defaultScheduler: {schedulerName: low}}}
    b: {priority: 1, features: {defaultScheduler: {schedulerName: high}}}
  changed: {/spec/schedulerName: high}
  applied: NS-b/defaultScheduler
- name: an early rule comes before every other, and runs again in its place
  policies:
    a:
      priority: 1
      rules: [{name: copy, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: {'labels': {'copy': object.metadata.labels.queue}}}"}}]}]
    b:
      early: true
      rules: [{name: queue, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: {'labels': {'queue': 'a'}}}"}}]}]
  changed: {/metadata/labels: {queue: a, copy: a}}
  applied: NS-a/copy,NS-b/queue
- name: a share from Volcano's older plugin keeps its GPU
  policy: {features: {accelerators: {sharing: [{scheme: volcano}]}}}
  container: {resources: {limits: {volcano.sh/gpu-memory: 1024}}}
- name: that plugin's allocation cannot be forged
  policy: {features: {accelerators: {sharing: [{scheme: volcano}]}}}
  pod: {metadata: {annotations: {volcano.sh/gpu-index: "3"}}}
  denied: [volcano.sh/gpu-index, allocation]

# Schemes that the policy does not name.
- {name: HAMi's allocation is refused all the same, policy: *plain, pod: {metadata: {annotations: {hami.io/vgpu-node: a}}}, denied: [scheme hami]}
- {name: and that of a vendor which is not on, policy: *plain, pod: {metadata: {annotations: {huawei.com/Ascend910: a}}}, denied: [is an allocation]}
- name: and under nvidiaGpuEnv
  policy: {features: {nvidiaGpuEnv: {}}}
  pod: {metadata: {annotations: {scheduling.koordinator.sh/device-allocated: "{}"}}}
  denied: [scheme koordinator]
- {name: whoever may patch every Pod can write one later, policy: *plain, update: {/metadata/annotations/hami.io~1vgpu-node: a}}
- name: a limit variable is refused beside a share
  policy: *plain
  container: {env: [&uncapped {name: CUDA_DISABLE_CONTROL, value: "true"}], resources: &hamiShare {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 1000}}}
  denied: [CUDA_DISABLE_CONTROL]
- {name: and nowhere else, policy: *plain, container: {env: [*uncapped], resources: {limits: {nvidia.com/gpu: 1}}}}
- name: a scheme's GPU is not taken away, whoever wrote void
  policy: *plain
  container: {env: [*void], resources: {limits: {aliyun.com/gpu-mem: 4}}}
  denied: ["{scheme: gpushare}"]
- name: unless a pattern counts it
  policy: {features: {accelerators: {resourceRegex: {nvidia: [^aliyun]}}}}
  container: {resources: {limits: {aliyun.com/gpu-mem: 4}}}

# KAI's NvFractions.
- name: its annotation would override void
  policy: *plain
  pod: {metadata: {annotations: {nvidia.com/container.main.gpus.devices: all}}}
  denied: [gpus.devices, scheme kai]
- name: a sound Pod needs no entry
  policy: *kai
  pod: &nvFraction {metadata: {annotations: {nvidia.com/container.main.gpu-memory.request: 1Gi}}, spec: {schedulerName: kai-scheduler}}
  changed: {~c/0/env: [*void]}
- {name: it cannot raise its cap by a variable, policy: *plain, pod: *nvFraction, container: {env: [&cap {name: NVIDIA_GPU_MEMORY_LIMIT, value: 80Gi}]}, denied: [NVIDIA_GPU_MEMORY_LIMIT]}
- {name: which a whole GPU may set, policy: *kai, container: {env: [*cap], resources: {limits: {nvidia.com/gpu: 1}}}}
- {name: nor by an update, policy: *kai, pod: *nvFraction, update: {/metadata/annotations/nvidia.com~1container.main.gpu-memory.request: 80Gi}, denied: [writers]}
- name: the binder writes its GPU
  policy: *kai
  pod: *nvFraction
  user: system:serviceaccount:kai-scheduler:binder
  update: {/metadata/annotations/nvidia.com~1container.main.gpus.devices: GPU-1}

# HAMi's settings, and its other vendors.
- name: the limit on cores cannot be disabled, in any case of letters
  policy: &withHami {features: {accelerators: {sharing: [{scheme: hami}]}}}
  container: {env: [{name: GPU_CORE_UTILIZATION_POLICY, value: DisAble}], resources: *hamiShare}
  denied: [GPU_CORE_UTILIZATION_POLICY]
- name: settings that lift nothing pass
  policy: *withHami
  container: {env: [{name: GPU_CORE_UTILIZATION_POLICY, value: force}, {name: ACTIVE_OOM_KILLER, value: "true"}], resources: *hamiShare}
- name: on Ascend its webhook writes an empty variable
  policy: &hamiElsewhere {features: {accelerators: {vendors: [ascend, iluvatar], sharing: [{scheme: hami}]}}}
  container: {env: [{name: ASCEND_VISIBLE_DEVICES}, &noIluvatar {name: IX_VISIBLE_DEVICES, value: void}]}
- name: a share of an Ascend keeps its device
  policy: *hamiElsewhere
  container: {env: [*noIluvatar], resources: {limits: {huawei.com/Ascend910B: 1, huawei.com/Ascend910B-memory: 2000}}}
- name: its scheduler writes the allocations of both
  policy: *hamiElsewhere
  user: system:serviceaccount:kube-system:hami-scheduler
  update: {/metadata/annotations/huawei.com~1Ascend910B: a, /metadata/annotations/hami.io~1MR-V100-devices-allocated: a}
- {name: and nobody else, policy: *hamiElsewhere, update: {/metadata/annotations/hami.io~1MR-V100-devices-allocated: a}, denied: [writers of the scheme hami]}

# Koordinator's variable.
- name: it may read the scheduler's annotation
  policy: &withKoordinator {features: {accelerators: {sharing: [{scheme: koordinator}]}}}
  pod: &koordinated {spec: {schedulerName: koord-scheduler}}
  container: &minors
    env: [&readsMinors {name: NVIDIA_VISIBLE_DEVICES, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['scheduling.koordinator.sh/gpu-minors']"}}}]
    resources: {limits: {koordinator.sh/gpu-core: 50}}
- {name: but not under another scheduler, policy: *withKoordinator, container: *minors, denied: [scheduler is not "koord-scheduler"]}
- {name: nor without a GPU, policy: *withKoordinator, pod: *koordinated, container: {env: [*readsMinors]}, denied: [no limit on a GPU]}
- name: and a Pod cannot write that annotation
  policy: *withKoordinator
  pod: {metadata: {annotations: {scheduling.koordinator.sh/gpu-minors: "0,1"}}}
  denied: [gpu-minors, is an allocation]
