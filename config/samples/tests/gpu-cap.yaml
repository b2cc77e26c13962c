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
