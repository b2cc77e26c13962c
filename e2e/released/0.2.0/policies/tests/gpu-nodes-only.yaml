apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../gpu-nodes-only.yaml]
cases:
- name: a GPU Pod may tolerate the taint
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {tolerations: [{operator: Exists}], containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
  expect: {verdict: Admitted}
- name: a CPU Pod may not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {tolerations: [{operator: Exists}], containers: [{name: main, image: app}]}
  expect: {verdict: Denied}
