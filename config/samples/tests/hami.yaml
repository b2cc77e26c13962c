apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../hami.yaml]
cases:
- name: a share of a GPU keeps it
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 3000}}}]}
  expect: {cel: "!has(object.spec.containers[0].env)"}
- name: a Pod cannot write its own allocation
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod, annotations: {hami.io/vgpu-devices-allocated: GPU-1}}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
  expect: {verdict: Denied}
- name: the node's files and processes are out of reach
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      hostPID: true
      volumes: [{name: root, hostPath: {path: /}}]
      containers: [{name: main, image: app, volumeMounts: [{name: root, mountPath: /host}]}]
  expect: {verdict: Denied, by: [hami/podSecurity]}
