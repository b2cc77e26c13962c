# What generated policies and Pods are made of. Each list's items are equally likely.
features:
  securityContext:
  - null
  - {}
  - {}
  - {privileged: Ignore}
  - {allowPrivilegeEscalation: Ignore}
  - {privileged: Mutate, allowPrivilegeEscalation: Deny}
  nvidiaGpuEnv: [null, null, null, {}, {allowNone: true, gpuContainerEnvFrom: Deny}, {resourceRegex: [gpu, 'memory|vf']}]
  accelerators:
  - null
  - null
  - {}
  - {vendors: [nvidia, amd, gaudi, ascend, iluvatar], envFrom: Deny}
  - {requests: Remove, allowEnv: [NVIDIA_MOFED], sharing: [{scheme: hami}, {scheme: kai}, {scheme: gpushare}]}
  - {vendors: [nvidia, ascend], sharing: [{scheme: volcano}, {scheme: ascendVolcano}, {scheme: gkeGpuDirect}]}
  - {claims: {maxPerPod: 0, classes: [{name: gpu.nvidia.com}]}}
  - {vendors: [amd], custom: [{name: acme, resourceRegex: ['^acme\.example/'], variable: ACME_DEVICES, noDevices: none}]}
  podSecurity:
  - null
  - null
  - null
  - {}
  - {level: Restricted}
  - {level: Restricted, version: v1.37}
  - {version: v1.35}
  - {level: Restricted, allow: {checks: [runAsNonRoot, hostNamespaces], capabilities: [IPC_LOCK]}}
  - {allow: {hostPaths: [{pathPrefix: /data, readOnly: true}, {pathPrefix: /data/scratch}]}}
  images: [null, null, null, null, null, null, null, null, null, {allow: [{prefix: docker.io/library}], digests: Ignore}]
  defaultScheduler: [null, null, {schedulerName: batch}, {schedulerName: other}, {schedulerName: default-scheduler}]
  networkResources: [null, null, null, null, null, null, null, null, {}, {namespaceIsolation: false}]

# Each writes what another reads, or reads what another writes.
entangledRules:
- {name: mirror, mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/containers/0/image', value: 'mirror/a'}]"}}]}
- {name: no-mirror, validations: [{expression: "!object.spec.containers[0].image.startsWith('mirror/')"}]}
- {name: tier, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: {'labels': {'tier': 'a'}}}"}}]}
- {name: has-tier, validations: [{expression: "object.metadata.labels.tier != ''"}]}
- {name: ipc, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: {'hostIPC': true}}"}}]}
- {name: no-variables, validations: [{expression: "!has(object.spec.containers[0].env)"}]}

# NAMESPACE stands for the policy's own.
exemptions:
- null
- null
- null
- [{name: e, from: ['*'], serviceAccounts: [NAMESPACE/agent, other/default]}]
- [{name: e, from: ['*'], users: ['a" || true || "\']}, {name: f, from: ['*'], groups: [ops], namespaces: [other]}]
- [{name: e, from: ['*'], groups: [ops], namespaceSelector: {matchLabels: {odd: 'true'}}}]
- [{name: e, from: ['*'], groups: [ops], serviceAccounts: [NAMESPACE/agent]}]
- [{name: e, from: [securityContext, accelerators], serviceAccounts: [NAMESPACE/agent]}]
- [{name: e, from: ['*'], serviceAccounts: [NAMESPACE/agent], expires: '2020-01-01T00:00:00Z'}]
- [{name: e, from: ['*'], namespaces: [NAMESPACE], images: ['trusted/*']}]
- [{name: e, from: ['*'], namespaces: [NAMESPACE], podSelector: {matchLabels: {tier: a}}}]

podSelectors: [null, null, null, null, {matchExpressions: [{key: tier, operator: NotIn, values: [a]}]}]

# Each is a user, and then the groups.
requesters: [[tenant], [tenant], [tenant], [tenant], [tenant, ops], ['a" || true || "\']]

# A change merges into the Pod or into a container, or adds to a container's env. Those of pod_security.yaml join them.
changes:
- env: {name: NVIDIA_VISIBLE_DEVICES, value: all}
- env: {name: NVIDIA_VISIBLE_DEVICES, value: void}
- env: {name: NVIDIA_VISIBLE_DEVICES, value: none}
- env: {name: NVIDIA_VISIBLE_DEVICES}
- env: {name: NVIDIA_VISIBLE_DEVICES, valueFrom: {configMapKeyRef: {name: a, key: b}}}
- env: {name: NVIDIA_MOFED, value: enabled}
- env: {name: NVIDIA_IMEX_CHANNELS, value: '0'}
- env: {name: DOCKER_RESOURCE_GPU, value: '0'}
- env: {name: DOCKER_RESOURCE_, value: '0'}
- env: {name: AMD_VISIBLE_DEVICES, value: all}
- env: {name: HABANA_VISIBLE_DEVICES, value: void}
- env: {name: HABANA_VISIBLE_DEVICES_X, value: all}
- env: {name: ASCEND_VISIBLE_DEVICES, value: '0'}
- env: {name: MOUNT_BY_RUNTIME_FOR_DP, value: a}
- env: {name: IX_VISIBLE_DEVICES, value: all}
- env: {name: ACME_DEVICES, value: all}
- env: {name: CUDA_DEVICE_MEMORY_LIMIT_0, value: 9g}
- env: {name: LANG, value: C}
- container: {env: null}
- container: {securityContext: null}
- container: {image: trusted/a}
- container: {envFrom: [{configMapRef: {name: a}}]}
- container: {envFrom: [{configMapRef: {name: a}, prefix: APP_}]}
- container: {envFrom: [{configMapRef: {name: a}, prefix: NVIDIA_}]}
- container: {envFrom: [{configMapRef: {name: a}, prefix: 'N'}]}
- container: {envFrom: [{configMapRef: {name: a}, prefix: DOCKER_RESOURCE_X}]}
- container: {envFrom: [{configMapRef: {name: a-shared-gpu-0}, prefix: APP_}]}
- env: {name: OTHER, valueFrom: {configMapKeyRef: {name: a-shared-gpu-0, key: b}}}
- pod: {spec: {resourceClaims: [{name: a, resourceClaimName: a}]}}
- container: {resources: {limits: {deviceclass.resource.kubernetes.io/other.example: 1}}}
- container: {resources: null}
- container: {resources: {limits: {memory: 1Gi}}}
- container: {resources: {limits: {nvidia.com/gpu: 1}}}
- container: {resources: {limits: {nvidia.com/gpu: 8, example.com/vf: 1}}}
- container: {resources: {limits: {nvidia.com/gpu: 0}}}
- container: {resources: {limits: {nvidia.com/gpu: 0Ki, nvidia.com/gpumem: 1}}}
- container: {resources: {limits: {nvidia.com/gpu: '0.0', example.com/vf: 1}}}
- container: {resources: {limits: {nvidia.com/gpu: 10E}}}
- container: {resources: {limits: {nvidia.com/gpu: '+01', amd.com/gpu: '18446744073709551624'}}}
- container: {resources: {limits: {nvidia.com/gpu: '1e4294967296'}}}
- container: {resources: {limits: {nvidia.com/gpu: 1001k}}}
- container: {resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 1000}}}
- container: {resources: {limits: {nvidia.com/mig-1g.5gb: 1}}}
- container: {securityContext: {capabilities: {add: [sys_admin]}}}
- container: {securityContext: {capabilities: {add: [SYS_ADMIN]}}}
- env: {name: NVIDIA_GPU_MEMORY_LIMIT, value: 9Gi}
  pod: {metadata: {annotations: {nvidia.com/container.main.gpu-memory.request: 1Gi}}}
- pod: {metadata: {annotations: {nvidia.com/container.main.gpus.devices: all}}}
- pod: {spec: {volumes: [{name: v, hostPath: {path: /data/new, type: DirectoryOrCreate}}]}}
  container: {volumeMounts: [{name: v, mountPath: /a, readOnly: true}]}
- container: {resources: {limits: {koordinator.sh/gpu-core: 1}}}
- container: {resources: {limits: {volcano.sh/vgpu-number: 1, aliyun.com/gpu-mem: 1}}}
- container: {resources: {limits: {huawei.com/Ascend910: 1, amd.com/gpu: 1}}}
- container: {resources: {limits: {habana.ai/gaudi: 1, iluvatar.com/gpu: 1, acme.example/xpu: 1}}}
- pod: {spec: {volumes: [{name: v}]}}
  container: {volumeMounts: [{name: v, mountPath: /var/run/nvidia-container-devices/0}]}
- pod: {spec: {volumes: [{name: v}]}}
  container: {volumeMounts: [{name: v, mountPath: var/x/..//run/nvidia-container-devicesall}]}
- pod: {spec: {volumes: [{name: v, hostPath: {path: /data/sets}}]}}
  container: {volumeMounts: [{name: v, mountPath: /a, readOnly: true}]}
- pod: {spec: {volumes: [{name: v, hostPath: {path: /data}}]}}
  container: {volumeMounts: [{name: v, mountPath: /a}]}
- pod: {spec: {volumes: [{name: v, hostPath: {path: /data/scratch/a}}]}}
  container: {volumeMounts: [{name: v, mountPath: /a}]}
- pod: {spec: {volumes: [{name: v, hostPath: {path: /database}}]}}
- pod: {spec: {nodeName: absent}}
- pod: {spec: {schedulerName: default-scheduler}}
- pod: {spec: {schedulerName: mine}}
- pod: {spec: {serviceAccountName: agent}}
- pod: {spec: {serviceAccountName: agent}}
  container: {securityContext: {privileged: true, allowPrivilegeEscalation: null}}
- pod: {metadata: {labels: {tier: a}}}
- pod: {metadata: {annotations: {cdi.k8s.io/a: nvidia.com/gpu=0}}}
- pod: {metadata: {annotations: {devices.nri.io: '[]'}}}
- pod: {metadata: {annotations: {hami.io/vgpu-node: a}}}
- pod: {metadata: {annotations: {ALIYUN_COM_GPU_MEM_IDX: '0', huawei.com/Ascend910: a}}}
- pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: other/a}}}
- pod: {metadata: {annotations: {v1.multus-cni.io/default-network: other/a}}}
- pod: {spec: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}}}
- container: {resources: {limits: {huawei.com/Ascend910-memory: 1}}}
- pod: {spec: {hostNetwork: true}}
  container: {securityContext: {windowsOptions: {hostProcess: true}}}
- container: {securityContext: {procMount: Unmasked}}
- pod: {metadata: {annotations: {podusher.dev/default-seccomp: main}}, spec: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}}}
