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
- name: an init container that is no sidecar lends its GPU to nobody
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      initContainers: [{name: warm, image: app, restartPolicy: Never, resources: {limits: {nvidia.com/gpu: 1}}}]
      containers: [{name: main, image: app, resources: {requests: {cpu: 20}, limits: {nvidia.com/gpu: 1}}}]
  expect: {verdict: Denied}
- name: a resize is held to the same limit
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 4}, limits: {nvidia.com/gpu: 1}}}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 90}, limits: {nvidia.com/gpu: 1}}}]}
  expect: {verdict: Denied}
- name: and can stay within it
  namespaceLabels: {tenant: "true"}
  old:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 4}, limits: {nvidia.com/gpu: 1}}}]}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 12}, limits: {nvidia.com/gpu: 1}}}]}
  expect: {verdict: Admitted}
