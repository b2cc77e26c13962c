apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../queue-label.yaml]
cases:
- name: a Pod gets its namespace's queue
  namespaceLabels: {tenant: "true", queue: research}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app}]}
  expect: {cel: "object.metadata.labels['kueue.x-k8s.io/queue-name'] == 'research'"}
