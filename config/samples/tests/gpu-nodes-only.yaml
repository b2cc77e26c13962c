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
- name: nor add the toleration later
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {tolerations: [{key: nvidia.com/gpu, operator: Exists}], containers: [{name: main, image: app}]}
  expect: {verdict: Denied}
- name: a Pod with a claim may tolerate the taint
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {tolerations: [{key: nvidia.com/gpu, operator: Exists}], resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: app}]}
  expect: {verdict: Admitted}
- name: and its claim cannot be for something cheaper
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: dra.net, count: 1}}]}}
  expect: {verdict: Denied}
