apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../warn-first.yaml]
cases:
- name: once it is enforced, a privileged Pod is refused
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
  expect: {verdict: Denied, by: [warn-first/podSecurity]}
