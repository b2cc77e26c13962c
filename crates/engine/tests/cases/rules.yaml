- name: a JSON patch reads the request and the namespace
  namespaceLabels: {team: vision}
  policy: &label
    rules:
    - name: label
      variables: [{name: team, expression: "namespaceObject.metadata.?labels.team.orValue('none')"}, {name: unread, expression: 1 / 0}]
      mutations:
      - patchType: JSONPatch
        jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'by': request.userInfo.username + '.' + variables.team}}]"}
  changed: {/metadata/labels: {by: admin.vision}}
  applied: NS-p/label
- name: features match the Pod as the rules left it
  policies: {a: {match: {podSelector: {matchLabels: {by: admin.none}}}, features: {defaultScheduler: {schedulerName: batch}}}, b: *label}
  changed: {/metadata/labels: {by: admin.none}, /spec/schedulerName: batch}
- name: a rule cannot get a Pod past the guards
  policy:
    features: {securityContext: {}}
    rules:
    - name: raise
      mutations:
      - patchType: ApplyConfiguration
        applyConfiguration: {expression: "Object{spec: {'containers': [{'name': 'main', 'securityContext': {'privileged': true}}]}}"}
  denied: [privileged=true]
- name: a rule that changes its own output is an error
  policy: &growing
    rules:
    - name: grow
      mutations:
      - {patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/containers/0/image', value: object.spec.containers[0].image + 'a'}]"}}
  denied: ['rule "grow"', changes its own output, matchCondition]
- {name: which Ignore passes over, policy: {<<: *growing, failurePolicy: Ignore}, warned: [could not be evaluated]}
- name: a value of the wrong type follows the failure policy too
  policy: {failurePolicy: Ignore, rules: [{name: r, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: {'hostname': 1}}"}}]}]}
  warned: [spec.hostname]
- name: and so does a quantity that is not one
  policy: {failurePolicy: Ignore, rules: [{name: r, mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/volumes', value: [{'name': 'v', 'emptyDir': {'sizeLimit': '2GB'}}]}]"}}]}]}
  warned: [sizeLimit a value that is not a quantity]
- name: a mutation sees the defaults of the one before, and settles though its quantity is respelt
  policy:
    rules:
    - name: r
      mutations:
      - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: {'containers': [{'name': 'main', 'resources': {'limits': {'memory': '1024Mi'}}}]}}"}}
      - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: {'labels': {'asks': object.spec.containers[0].resources.requests.memory}}}"}}
  changed: {~c/0/resources: {limits: {memory: 1Gi}, requests: {memory: 1Gi}}, /metadata/labels: {asks: 1Gi}}
- name: a list of patterns is compiled once, not for each use
  policy:
    rules:
    - name: r
      variables: [{name: patterns, expression: "lists.range(10).map(n, '^example/app:' + string(10 - n) + '$')"}]
      validations: [{expression: "lists.range(100).all(n, variables.patterns.exists(p, object.spec.containers[0].image.matches(p)))"}]
- {name: Warn tells of a mutation, policy: {<<: *label, mode: Warn}, warned: ['would change the Pod: rule "label": adds the label by']}
- {name: an exemption lifts a rule, policy: {<<: *label, exemptions: [{name: e, from: [label], users: [admin]}]}}
- name: a denial lists guards and validations together
  policy: {features: {securityContext: {}}, rules: [&never {name: never, validations: [{expression: "false"}, {expression: "false", message: Plain., messageExpression: "object.absent"}]}]}
  container: {securityContext: {privileged: true}}
  denied: [privileged=true, "failed expression: false", Plain.]
- {name: Audit keeps quiet about a validation, policy: {mode: Audit, rules: [*never]}}
- name: matchConditions leave out DaemonSets
  policy: &conditional
    match: {matchConditions: [{name: no-daemons, expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')"}]}
    features: {defaultScheduler: {schedulerName: batch}}
  pod: {metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: u}]}}
- {name: and keep the rest, policy: *conditional, changed: {/spec/schedulerName: batch}}
- name: an error in one follows the failure policy
  policy: {match: {matchConditions: [{name: c, expression: object.absent}]}, features: {defaultScheduler: {schedulerName: batch}}}
  denied: ['matchCondition "c"', no such key]
- name: a validation sees the old Pod
  policy: {rules: [{name: r, validations: [{expression: "oldObject == null || object.spec.containers == oldObject.spec.containers", message: Frozen.}]}]}
  update: {~c/0/image: other}
  denied: [Frozen.]
- name: the list functions that Kubernetes 1.34 lacks
  policy:
    rules:
    - name: lists
      validations:
      - expression: "[3, 1, 2].sort() == [1, 2, 3] && [1, 2].reverse() == [2, 1]"
      - expression: "[1, 2, 1].distinct() == [1, 2] && [[1], [2, 3]].flatten() == [1, 2, 3]"
      - expression: "[1, 2, 3].slice(1, 3) == [2, 3] && lists.range(3) == [0, 1, 2]"
      - expression: "[1, 2].first().value() == 1 && [1, 2].last().value() == 2"

# The library
- name: gpu-nodes
  sample: gpu-nodes
  namespaceLabels: &tenant {tenant: "true"}
  pod: &tolerant {spec: {tolerations: [&any {operator: Exists}]}}
  container: &gpu {resources: {limits: {nvidia.com/gpu: "2"}}}
  changed: &tolerates {/spec/tolerations: [{key: nvidia.com/gpu, operator: Exists}, *any]}
- name: gpu-nodes serves a MIG slice
  sample: gpu-nodes
  namespaceLabels: *tenant
  pod: *tolerant
  container: &slice {resources: {limits: {nvidia.com/mig-1g.10gb: "1"}}}
  changed: *tolerates
- name: gpu-nodes passes over a limit of zero
  sample: gpu-nodes
  namespaceLabels: *tenant
  container: &zero {resources: {limits: {nvidia.com/gpu: "0"}}}
- {name: gpu-nodes-only lets a GPU Pod tolerate, sample: gpu-nodes-only, namespaceLabels: *tenant, pod: *tolerant, container: *slice}
- {name: and other Pods tolerate other taints, sample: gpu-nodes-only, namespaceLabels: *tenant, pod: {spec: {tolerations: [{key: spot, operator: Exists}]}}}
- {name: but not every taint, sample: gpu-nodes-only, namespaceLabels: *tenant, pod: *tolerant, denied: [has no GPU]}
- name: nor the GPU nodes' with a limit of zero
  sample: gpu-nodes-only
  namespaceLabels: *tenant
  pod: {spec: {tolerations: [{key: nvidia.com/gpu, operator: Exists}]}}
  container: *zero
  denied: [has no GPU]
- name: gpu-runtime-class
  sample: gpu-runtime-class
  namespaceLabels: *tenant
  objects: [{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}]
  container: *slice
  changed: {/spec/runtimeClassName: nvidia}
- {name: it leaves another vendor's Pod, sample: gpu-runtime-class, namespaceLabels: *tenant, container: {resources: {limits: {amd.com/gpu: "1"}}}}
- name: cpu-and-memory-per-gpu admits a fair share
  sample: cpu-and-memory-per-gpu
  namespaceLabels: *tenant
  pod: {spec: {initContainers: [{name: a, resources: {requests: {cpu: "20"}}}]}}
  container: {resources: {limits: {nvidia.com/gpu: "2"}, requests: {cpu: "24", memory: 256Gi}}}
- name: and counts a sidecar's
  sample: cpu-and-memory-per-gpu
  namespaceLabels: *tenant
  pod: {spec: {initContainers: [{name: a, restartPolicy: Always, resources: {requests: {cpu: 100m, memory: 1Mi}}}]}}
  container: {resources: {limits: {nvidia.com/gpu: "2"}, requests: {cpu: "24", memory: 256Gi}}}
  denied: [at most 24 CPUs, at most 256Gi]
- {name: it leaves Pods without a GPU, sample: cpu-and-memory-per-gpu, namespaceLabels: *tenant, container: {resources: {requests: {cpu: "99"}}}}
- name: shared-memory
  sample: shared-memory
  namespaceLabels: *tenant
  pod: {spec: {containers: [{name: a, <<: *zero}, {name: b, resources: {limits: {nvidia.com/gpu.shared: "1"}}}]}}
  changed: {/spec/volumes: [{name: podusher-shm, emptyDir: {medium: Memory}}], ~c/1/volumeMounts: [{name: podusher-shm, mountPath: /dev/shm}]}
- {name: allowed-registries, sample: allowed-registries, namespaceLabels: *tenant, container: &allowed {image: images.example.com/a}}
- name: allowed-registries covers init containers
  sample: allowed-registries
  namespaceLabels: *tenant
  pod: {spec: {initContainers: [{name: setup, image: images.example.com.example.org/a}]}}
  container: *allowed
  denied: [container "setup" has the image]
- {name: and debug containers, sample: allowed-registries, namespaceLabels: *tenant, container: *allowed, debug: {name: shell}, denied: [container "shell" has the image]}
- name: and image volumes
  sample: allowed-registries
  needsRecentServer: true
  namespaceLabels: *tenant
  pod: &model {spec: {volumes: [{name: a, emptyDir: {}}, {name: model, image: {reference: "team/model:1", pullPolicy: Always}}]}}
  container: *allowed
  denied: [the volume "model" has the image]
- name: registry-mirror covers image volumes
  sample: registry-mirror
  needsRecentServer: true
  namespaceLabels: *tenant
  pod: *model
  container: *allowed
  changed: {/spec/volumes/1/image/reference: "mirror.example.com/team/model:1"}
- name: registry-mirror
  sample: registry-mirror
  namespaceLabels: *tenant
  pod: {spec: {initContainers: [{name: a, image: "busybox:1.37"}], containers: [{name: b, image: "localhost/b:1"}, {name: c, image: "team/c:1"}]}}
  changed: {/spec/initContainers/0/image: "mirror.example.com/library/busybox:1.37", ~c/1/image: "mirror.example.com/team/c:1"}
- name: queue-label
  sample: queue-label
  namespaceLabels: {tenant: "true", queue: vision}
  pod: {metadata: {labels: {kueue.x-k8s.io/queue-name: other}}}
  changed: {/metadata/labels/kueue.x-k8s.io~1queue-name: vision}
- name: gpu-cap does not add an init container to the rest
  sample: gpu-cap
  namespaceLabels: *tenant
  pod: {spec: {initContainers: [{name: a, <<: *gpu}], containers: &four [{name: b, <<: *gpu}, {name: c, <<: *gpu}]}}
- name: but does add a sidecar
  sample: gpu-cap
  namespaceLabels: *tenant
  pod: {spec: {initContainers: [{name: a, restartPolicy: Always, <<: *gpu}], containers: *four}}
  denied: [asks for 6 GPUs]
- {name: gpu-cap counts MIG slices, sample: gpu-cap, namespaceLabels: *tenant, container: {resources: {limits: {nvidia.com/mig-1g.10gb: "5"}}}, denied: [asks for 5 GPUs]}
- {name: no-host-access, sample: no-host-access, namespaceLabels: *tenant}
- name: no-host-access refuses both
  sample: no-host-access
  namespaceLabels: *tenant
  pod: {spec: {hostPID: true, volumes: [{name: dev, hostPath: {path: /dev}}]}}
  denied: [hostPID, hostPath]
