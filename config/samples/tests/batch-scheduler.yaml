apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../batch-scheduler.yaml]
cases:
- name: a Pod goes to Volcano
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {cel: "object.spec.schedulerName == 'volcano'"}
- name: one that names a scheduler keeps it
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {schedulerName: own, containers: [{name: main, image: app}]}
  expect: {cel: "object.spec.schedulerName == 'own'"}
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
  expect: {verdict: Denied, by: [batch-scheduler/podSecurity]}
