apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../gpu-cap.yaml]
cases:
- name: four GPUs are admitted
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}
  expect: {verdict: Admitted}
- name: five are refused
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 5}}}]}
  expect: {verdict: Denied, by: [gpu-cap/gpu-cap]}
- name: an init container that is no sidecar has its GPUs before the others
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      initContainers: [{name: warm, image: app, restartPolicy: Never, resources: {limits: {nvidia.com/gpu: 4}}}]
      containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]
  expect: {verdict: Admitted}
- name: a sidecar holds its GPUs beside them
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      initContainers: [{name: side, image: app, restartPolicy: Always, resources: {limits: {nvidia.com/gpu: 1}}}]
      containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]
  expect: {verdict: Denied}
- name: a claim may hold four
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com, count: 4}}]}}
  expect: {verdict: Admitted}
- name: a template may not hold five
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaimTemplate
    metadata: {name: claim}
    spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com, count: 5}}]}}}
  expect: {verdict: Denied}
- name: a Pod may have a claim
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: app}]}
  expect: {verdict: Admitted}
- name: but not beside limits
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}
  expect: {verdict: Denied}
- name: a Pod that is older than the cap can still change its image
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 8}}}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: other, resources: {limits: {nvidia.com/gpu: 8}}}]}
  expect: {verdict: Admitted}
