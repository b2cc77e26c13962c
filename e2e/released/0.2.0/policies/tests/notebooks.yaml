apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../notebooks.yaml]
cases:
- name: a plain Pod is hardened
  namespaceLabels: {notebooks: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      containers: [{name: main, image: app}]
  expect: {verdict: Changed, cel: "object.spec.containers[0].securityContext.runAsNonRoot"}
- name: one that asks for root is refused
  namespaceLabels: {notebooks: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      containers: [{name: main, image: app, securityContext: {runAsUser: 0}}]
  expect: {verdict: Denied}
