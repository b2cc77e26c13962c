apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../strict.yaml]
cases:
- name: a Pod cannot ask for AMD's GPUs
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, env: [{name: AMD_VISIBLE_DEVICES, value: all}]}]}
  expect: {verdict: Denied, by: [strict/accelerators]}
- name: the GPU Operator is exempt
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod, namespace: gpu-operator}
    spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}
  expect: {verdict: Admitted}
- name: a Pod cannot mount the node
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {volumes: [{name: root, hostPath: {path: /}}], containers: [{name: main, image: app}]}
  expect: {verdict: Denied, by: [strict/podSecurity]}
