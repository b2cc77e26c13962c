apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../node-agents.yaml]
cases:
- name: the GPU Operator may be privileged
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod, namespace: gpu-operator}
    spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}
  expect: {verdict: Admitted}
- name: others may not
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}
  expect: {verdict: Denied}
- name: the node's files and processes are out of reach
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      hostPID: true
      volumes: [{name: root, hostPath: {path: /}}]
      containers: [{name: main, image: app, volumeMounts: [{name: root, mountPath: /host}]}]
  expect: {verdict: Denied, by: [node-agents/podSecurity]}
