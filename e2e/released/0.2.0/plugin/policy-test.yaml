# Every field of the release's PolicyTest. The last case fails, so that the output shows a failure too.
apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
metadata:
  name: every-field
policies: [../policies/tenants.yaml]
cases:
- name: from a file
  file: pod.yaml
  namespaceLabels: {tenant: "true"}
  as: alice
  asGroups: [platform]
  expect:
    verdict: Changed
    by: [tenants, tenants/nvidiaGpuEnv]
    cel: object.spec.containers[0].env.exists(e, e.value == 'void')
- name: inline
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}
  expect: {verdict: Denied}
- name: mistaken
  file: pod.yaml
  namespaceLabels: {tenant: "true"}
  expect: {verdict: Admitted}
