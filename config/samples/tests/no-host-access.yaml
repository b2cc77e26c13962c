apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../no-host-access.yaml]
cases:
- name: a plain Pod is admitted
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Admitted}
- name: the node's network is refused
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {hostNetwork: true, containers: [{name: main, image: app}]}
  expect: {verdict: Denied}
- name: an older Pod on that network can still change its image
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {hostNetwork: true, containers: [{name: main, image: app}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {hostNetwork: true, containers: [{name: main, image: other}]}
  expect: {verdict: Admitted}
