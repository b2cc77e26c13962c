apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../kubevirt.yaml]
cases:
- name: a launcher needs its network to exist
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod, labels: {kubevirt.io: virt-launcher}, annotations: {k8s.v1.cni.cncf.io/networks: fast}}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Denied}
- name: other Pods are left alone
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod, annotations: {k8s.v1.cni.cncf.io/networks: fast}}
    spec: {containers: [{name: main, image: app}]}
  expect: {verdict: Admitted}
