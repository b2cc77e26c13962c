apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../allowed-registries.yaml]
cases:
- name: an image from our registry is admitted
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/app}]}
  expect: {verdict: Admitted}
- name: any other is refused
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Denied}
- name: nor can it be swapped in later
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/app}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Denied}
- name: nor come with kubectl debug
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/app}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: images.example.com/app}], ephemeralContainers: [{name: shell, image: busybox}]}
  expect: {verdict: Denied}
