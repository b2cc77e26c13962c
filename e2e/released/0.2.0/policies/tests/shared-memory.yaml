apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../shared-memory.yaml]
cases:
- name: a GPU container gets /dev/shm
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
  expect: {cel: "object.spec.containers[0].volumeMounts.exists(m, m.mountPath == '/dev/shm')"}
- name: a CPU container does not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Admitted}
