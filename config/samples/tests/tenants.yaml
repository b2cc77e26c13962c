apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../tenants.yaml]
cases:
- name: a privileged Pod is refused
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}
  expect: {verdict: Denied, by: [tenants/securityContext]}
- name: a CPU Pod sees no GPU
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {cel: "object.spec.containers[0].env.exists(e, e.value == 'void')"}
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
  expect: {verdict: Denied, by: [tenants/podSecurity]}
- name: a Secret cannot ask for every GPU
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Secret
    metadata: {name: env}
    stringData: {NVIDIA_VISIBLE_DEVICES: all}
  expect: {verdict: Denied}
- name: but may say void
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Secret
    metadata: {name: env}
    stringData: {NVIDIA_VISIBLE_DEVICES: void}
  expect: {verdict: Admitted}
