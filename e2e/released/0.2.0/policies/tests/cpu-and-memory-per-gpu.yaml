apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../cpu-and-memory-per-gpu.yaml]
cases:
- name: two GPUs may have 24 CPUs
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 2, cpu: 24}}}]}
  expect: {verdict: Admitted}
- name: one may not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1, cpu: 24}}}]}
  expect: {verdict: Denied}
