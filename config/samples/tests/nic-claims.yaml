apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../nic-claims.yaml]
cases:
- name: eight NICs are admitted
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: dra.net, count: 8}}]}}
  expect: {verdict: Admitted}
- name: nine are not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: dra.net, count: 9}}]}}
  expect: {verdict: Denied}
- name: nor is a NIC with its own addresses
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: dra.net, count: 1}}], config: [{opaque: {driver: dra.net, parameters: {interface: {addresses: [192.0.2.1/24]}}}}]}}
  expect: {verdict: Denied}
