apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../gpu-nodes.yaml]
cases:
- name: a GPU Pod gets the toleration
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
  expect: {cel: "object.spec.tolerations[0].key == 'nvidia.com/gpu'"}
- name: a CPU Pod does not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Admitted}
- name: a Pod with a claim does
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: app}]}
  expect: {verdict: Changed}
