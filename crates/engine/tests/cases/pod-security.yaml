- name: a denial names the field, the value, the fix and the allowance
  policy: &baseline {features: {podSecurity: {}}}
  pod: {spec: {hostPID: true}}
  container: &locks {securityContext: {capabilities: {add: [IPC_LOCK]}}}
  denied:
  - "the Pod sets hostPID=true, which Baseline forbids; remove it, or ask for hostPID under allow.checks"
  - 'container "main" has "IPC_LOCK" in securityContext.capabilities.add, which Baseline forbids; remove it, or ask for allow.capabilities'
- {name: Baseline changes nothing, policy: *baseline}
- {name: a capability can be allowed, policy: &rdma {features: {podSecurity: {allow: {capabilities: [IPC_LOCK]}}}}, container: *locks}
- {name: but only by every policy, policies: {a: *rdma, b: *baseline}, container: *locks, denied: ['policy "NS-b"', IPC_LOCK]}
- name: a whole check can be left out
  policy: {features: {podSecurity: {allow: {checks: [hostPorts]}}}}
  container: {ports: [{containerPort: 80, hostPort: 8080}]}
- name: a path under a prefix can be read
  needsRecentServer: true
  policy: &data
    features:
      podSecurity:
        allow: {hostPaths: [{pathPrefix: /datasets, readOnly: true}, {pathPrefix: /datasets/scratch}]}
  pod: &images {spec: {volumes: [{name: d, hostPath: {path: //datasets/./images/}}]}}
  container: &reads {volumeMounts: [{name: d, mountPath: /d, readOnly: true}]}
  changed: {~c/0/volumeMounts/0/recursiveReadOnly: IfPossible}
- name: every mount of it must be read-only
  policy: *data
  pod: *images
  container: {volumeMounts: [{name: d, mountPath: /d, readOnly: true}, {name: d, mountPath: /e}]}
  denied: [set readOnly]
- {name: even that of kubectl debug, policy: *data, pod: *images, container: *reads, debug: {name: shell, volumeMounts: [{name: d, mountPath: /d}]}, denied: [shell, readOnly]}
- name: a longer prefix can allow writing
  policy: *data
  pod: {spec: {volumes: [{name: d, hostPath: {path: /datasets/scratch/a}}]}}
  container: {volumeMounts: [{name: d, mountPath: /d}]}
- {name: a prefix matches whole segments, policy: *data, pod: {spec: {volumes: [{name: d, hostPath: {path: /datasets-private}}]}}, denied: [allow.hostPaths]}
- {name: and no relative path, policy: *data, pod: {spec: {volumes: [{name: d, hostPath: {path: datasets/a}}]}}, denied: [allow.hostPaths]}
- name: Restricted fills in what is unset, and keeps what is allowed
  policy: {features: {podSecurity: {level: Restricted, allow: {capabilities: [IPC_LOCK], hostPaths: [{pathPrefix: /datasets}]}}}}
  pod: *images
  container: {securityContext: {capabilities: {add: [IPC_LOCK], drop: [MKNOD]}}}
  changed:
    /metadata/annotations/podusher.dev~1default-seccomp: main
    ~c/0/securityContext:
      {allowPrivilegeEscalation: false, capabilities: {add: [IPC_LOCK], drop: [MKNOD, ALL]}, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
- name: it leaves what the Pod sets for all its containers
  policy: &restricted {features: {podSecurity: {level: Restricted}}}
  pod: &hardened {spec: {securityContext: {runAsNonRoot: true, seccompProfile: {type: Localhost, localhostProfile: a}}}}
  changed: {~c/0/securityContext: &dropped {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
- {name: it fixes the container of kubectl debug, policy: *restricted, pod: *hardened, debug: {name: shell}, changed: {/spec/ephemeralContainers/0/securityContext: *dropped}}
- {name: which gets no way into a Pod with the host's processes, policy: *baseline, pod: {spec: {hostPID: true}}, debug: {name: shell}, denied: [hostPID]}
- {name: an older Pod can still get a new image, policy: *restricted, pod: {spec: {hostPID: true}}, update: {~c/0/image: "example/app:2"}}
- {name: it overrides nothing, policy: *restricted, container: {securityContext: {allowPrivilegeEscalation: true}}, denied: [allowPrivilegeEscalation=true]}
- name: securityContext has its turn first
  policy: {features: {podSecurity: {level: Restricted}, securityContext: {privileged: Mutate}}}
  pod: *hardened
  container: {securityContext: {privileged: true}}
  warned: [privileged]
  changed: {~c/0/securityContext: {<<: *dropped, privileged: false}}
- {name: without fix it denies, policy: &no-fix {features: {podSecurity: {level: Restricted, fix: false}}}, pod: *hardened, denied: [lacks ALL]}
- {name: unless another policy fixes, policies: {a: *no-fix, b: *restricted}, pod: *hardened, changed: {~c/0/securityContext: *dropped}}
- name: it makes no fix that the API server would refuse
  policy: {features: {podSecurity: {level: Restricted, allow: {checks: [privileged]}}}}
  container: {securityContext: {privileged: true}}
  denied: [allowPrivilegeEscalation under allow.checks]
- name: nor one that the kubelet would
  policy: {features: {podSecurity: {level: Restricted, allow: {checks: [runAsUser]}}}}
  container: {securityContext: {runAsUser: 0}}
  denied: [runAsNonRoot under allow.checks]
- name: Baseline's check stands in for a stricter one that is left out
  policy: {features: {podSecurity: {level: Restricted, allow: {checks: [capabilities_restricted]}}}}
  container: *locks
  denied: [IPC_LOCK]
- name: an exempt image is neither refused nor fixed
  policy:
    <<: *restricted
    exemptions: [{name: mesh, from: [podSecurity], namespaces: [NS], images: [mesh/*]}]
  pod: {spec: {initContainers: [{name: mesh, image: mesh/init, securityContext: {runAsUser: 0}}]}}
  changed:
    /metadata/annotations/podusher.dev~1default-seccomp: main
    ~c/0/securityContext: {<<: *dropped, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}

# What readOnly in an allowance takes.
- name: the file systems under the path are read-only too, even without fixes
  needsRecentServer: true
  policy: &readsData {features: {podSecurity: {fix: false, allow: {hostPaths: [{pathPrefix: /data, readOnly: true}]}}}}
  pod: &withData {spec: {volumes: [{name: d, hostPath: {path: /data, type: Directory}}]}}
  container: *reads
  changed: {~c/0/volumeMounts/0/recursiveReadOnly: IfPossible}
- name: a mount cannot opt out
  needsRecentServer: true
  policy: *readsData
  pod: *withData
  container: {volumeMounts: [{name: d, mountPath: /d, readOnly: true, recursiveReadOnly: Disabled}]}
  denied: ["recursiveReadOnly: Disabled"]
- name: nor receive later mounts
  policy: *readsData
  pod: *withData
  container: {volumeMounts: [{name: d, mountPath: /d, readOnly: true, mountPropagation: HostToContainer}]}
  denied: [mountPropagation]
- name: and the volume cannot create its path
  policy: *readsData
  pod: {spec: {volumes: [{name: d, hostPath: {path: /data/.done, type: FileOrCreate}}]}}
  denied: [FileOrCreate, use the type File]

- name: the default seccomp profile gives way to the Pod's, and an author's own does not
  policy: {features: {podSecurity: {level: Restricted, allow: {checks: [runAsNonRoot, allowPrivilegeEscalation, capabilities_restricted]}}}}
  pod:
    metadata: {annotations: {podusher.dev/default-seccomp: filled}}
    spec:
      securityContext: {seccompProfile: {type: Localhost, localhostProfile: tight.json}}
      containers:
      - {name: filled, securityContext: &usualProfile {seccompProfile: {type: RuntimeDefault}}}
      - {name: own, securityContext: *usualProfile}
  changed: {~c/0/securityContext/seccompProfile: null}
