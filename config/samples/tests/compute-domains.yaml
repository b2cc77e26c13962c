apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../compute-domains.yaml]
cases:
- name: a domain's channel is admitted
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaimTemplate
    metadata: {name: claim}
    spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: compute-domain-default-channel.nvidia.com, count: 1}}], config: [{opaque: {driver: compute-domain.nvidia.com, parameters: {kind: ComputeDomainChannelConfig}}}]}}}
  expect: {verdict: Admitted}
- name: its daemon is not
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: compute-domain-daemon.nvidia.com, count: 1}}]}}
  expect: {verdict: Denied}
- name: nor is a GPU that is passed through
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: claim}
    spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.nvidia.com, count: 1}}], config: [{opaque: {driver: gpu.nvidia.com, parameters: {kind: VfioDeviceConfig}}}]}}
  expect: {verdict: Denied}
