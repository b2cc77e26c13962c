apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../registry-mirror.yaml]
cases:
- name: an image without a registry comes from the mirror
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {cel: "object.spec.containers[0].image == 'mirror.example.com/library/app'"}
- name: one with a registry stays
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/app}]}
  expect: {verdict: Admitted}
