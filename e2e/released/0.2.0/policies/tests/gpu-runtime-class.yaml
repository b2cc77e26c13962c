apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../gpu-runtime-class.yaml]
cases:
- name: a Pod with NVIDIA's GPU gets the class
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
  expect: {cel: "object.spec.runtimeClassName == 'nvidia'"}
- name: one with AMD's does not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {amd.com/gpu: 1}}}]}
  expect: {verdict: Admitted}
