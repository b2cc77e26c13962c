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
