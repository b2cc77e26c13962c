apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../signed-images.yaml]
cases:
- name: an image under the prefix is taken to be signed, since no registry is asked
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/acme/app:1}]}
  expect: {verdict: Admitted}
- name: a prefix is whole segments
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/acme-fake/app:1}]}
  expect: {verdict: Denied, by: [signed-images/images]}
