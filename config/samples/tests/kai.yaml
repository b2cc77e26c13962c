apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../kai.yaml]
cases:
- name: a fraction goes to KAI
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod, annotations: {gpu-fraction: "0.5"}}
    spec: {containers: [{name: main, image: app}]}
  expect: {cel: "object.spec.schedulerName == 'kai-scheduler'"}
- name: a Pod cannot ask for every GPU
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]}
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
  expect: {verdict: Denied, by: [kai/podSecurity]}
- name: a tenant cannot point a fraction's ConfigMap at every GPU
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: a-shared-gpu-0}
    data: {NVIDIA_VISIBLE_DEVICES: GPU-1}
  object:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: a-shared-gpu-0}
    data: {NVIDIA_VISIBLE_DEVICES: all}
  expect: {verdict: Denied}
