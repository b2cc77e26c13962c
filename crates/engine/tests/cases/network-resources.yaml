- name: the kubevirt sample
  sample: kubevirt
  networks: &fast {fast: {resourceName: example.com/vf}}
  pod: {metadata: {labels: {kubevirt.io: virt-launcher}, annotations: {k8s.v1.cni.cncf.io/networks: '[{"name":"fast","namespace":"NS"}]'}}}
  changed:
    ~c/0/resources: &one {limits: {example.com/vf: "1"}, requests: {example.com/vf: "1"}}
    ~c/0/volumeMounts: &mounts [{name: podnetinfo, mountPath: /etc/podnetinfo, readOnly: true}]
    /spec/volumes: &volumes
    - name: podnetinfo
      downwardAPI:
        items:
        - &labels {path: labels, fieldRef: {apiVersion: v1, fieldPath: metadata.labels}}
        - &annotations {path: annotations, fieldRef: {apiVersion: v1, fieldPath: metadata.annotations}}
- {name: a Pod without networks, policy: &full {features: {networkResources: {}}}}
- {name: an empty annotation, policy: *full, pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: ""}}}}

# 1. Injections
- name: a label brings annotations, the first policy's first, and the Pod's own win
  policies:
    a: {features: {networkResources: {downwardApi: false, injections: [{label: vf, annotations: {k8s.v1.cni.cncf.io/networks: fast, own: policy}}]}}}
    b: {features: {networkResources: {injections: [{label: more, annotations: {k8s.v1.cni.cncf.io/networks: other, extra: b}}, {label: unused, annotations: {a: b}}]}}}
  networks: *fast
  pod: {metadata: {labels: {vf: "TRUE", more: "true", unused: "yes"}, annotations: {own: pod}}}
  changed: {~c/0/resources: *one, /metadata/annotations/k8s.v1.cni.cncf.io~1networks: fast, /metadata/annotations/extra: b}
  warned: ['label "vf" asks for another value of the annotation "own"']
  applied: NS-a/networkResources,NS-b/networkResources
- name: the Pod's own networks cancel the injected ones, and it is told
  policy: &injecting {features: {networkResources: {downwardApi: false, injections: [{label: vf, annotations: {k8s.v1.cni.cncf.io/networks: fast}}]}}}
  networks: &with-mesh {<<: *fast, mesh: {}}
  pod: {metadata: {labels: {vf: "true"}, annotations: {k8s.v1.cni.cncf.io/networks: mesh}}}
  warned: ['remove the label, or add "fast"']
- name: a network beside the injected one cancels nothing
  policy: *injecting
  networks: *with-mesh
  pod: {metadata: {labels: {vf: "true"}, annotations: {k8s.v1.cni.cncf.io/networks: "NS/fast, mesh"}}}
  changed: {~c/0/resources: *one}

# 2. Reading the annotations
- name: both annotations, across namespaces, add up
  policy: {features: {networkResources: {downwardApi: false, defaultNetworkNamespace: NS-multus, namespaceIsolation: false}}}
  networks: {fast: &vf {resourceName: example.com/vf}, NS-multus/primary: *vf, NS-infra/shared: *vf}
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: "fast@a, fast@b, NS-infra/shared", v1.multus-cni.io/default-network: primary}}}
  changed: {~c/0/resources: {limits: {example.com/vf: "4"}, requests: {example.com/vf: "4"}}}
- name: a missing network is denied whatever the failure policy
  policy: {<<: *full, failurePolicy: Ignore}
  pod: &uses {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: fast}}}
  denied: ['network "NS/fast" does not exist']
- name: a malformed annotation
  policy: *full
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: '[{"name":"../../secrets/x"}]'}}}
  denied: [k8s.v1.cni.cncf.io/networks is malformed]
- name: isolation holds if any policy asks for it, whatever the spelling
  policies: {a: {priority: 1, features: {networkResources: {namespaceIsolation: false}}}, b: &isolated {features: {networkResources: {namespaceIsolation: true}}}}
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: '[{"name":"x","namespace":"NS","NAMESPACE":"other"}]'}}}
  denied: ['policy "NS-b"', other/x]
- name: isolation admits global and default networks
  policy: {features: {networkResources: {namespaceIsolation: true, globalNamespaces: [NS-infra], defaultNetworkNamespace: NS-multus}}}
  networks: {NS-multus/primary: {}, NS-infra/shared: {}}
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: NS-infra/shared, v1.multus-cni.io/default-network: primary}}}
- name: isolation holds on update
  policy: *isolated
  update: {/metadata/annotations: {k8s.v1.cni.cncf.io/networks: kube-system/x}}
  denied: [kube-system/x]

# 3. Counting
- name: enough, spread over containers
  policy: &plain {features: {networkResources: {downwardApi: false}}}
  networks: *fast
  pod:
    metadata: &twice {annotations: {k8s.v1.cni.cncf.io/networks: "fast,fast"}}
    spec: {containers: [{name: a, resources: *one}, {name: b, resources: *one}]}
- name: too few are topped up where they are asked for, and init containers do not count
  policy: *plain
  networks: *fast
  pod: {metadata: *twice, spec: {initContainers: [{name: i, resources: *one}], containers: [{name: a}, {name: b, resources: *one}]}}
  changed: {~c/1/resources: &two {limits: {example.com/vf: "2"}, requests: {example.com/vf: "2"}}}
- name: honorExistingResources adds on top and records it
  policy: &honor {features: {networkResources: {downwardApi: false, honorExistingResources: true}}}
  networks: *fast
  pod: *uses
  container: {resources: *one}
  changed: {~c/0/resources: *two, /metadata/annotations/podusher.dev~1network-resources: example.com/vf=1}
- name: a forged record does not lower the total
  policy: *honor
  networks: *fast
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: fast, podusher.dev/network-resources: example.com/vf=9}}}
  changed: {~c/0/resources: *one}
- name: another key names the resource
  policy: {features: {networkResources: {downwardApi: false, resourceNameKeys: [k8s.v1.cni.cncf.io/bridgeName]}}}
  networks: {fast: {bridgeName: example.com/vf, resourceName: example.com/unused}}
  pod: *uses
  changed: {~c/0/resources: *one}
- {name: a network cannot name CPU, policy: *plain, networks: {fast: {resourceName: cpu}}, pod: *uses, denied: [extended resource]}

# 4. Choosing the container
- name: our annotation comes first
  policy: *plain
  networks: *fast
  pod:
    metadata: {annotations: {k8s.v1.cni.cncf.io/networks: "fast,fast", podusher.dev/network-container: b}}
    spec: {containers: [{name: a, resources: *one}, {name: b}]}
  changed: {~c/1/resources: *one}
- name: and must name a container
  policy: *plain
  networks: *fast
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: fast, podusher.dev/network-container: b}}}
  denied: [podusher.dev/network-container]
- name: kubectl's default container
  policy: *plain
  networks: *fast
  pod:
    metadata: {annotations: {k8s.v1.cni.cncf.io/networks: fast, kubectl.kubernetes.io/default-container: b}}
    spec: {containers: [{name: a}, {name: b}]}
  changed: {~c/1/resources: *one}
- name: a policy with another home for default networks does not lift the isolation of the first
  policies:
    a: {priority: 9, features: {networkResources: {defaultNetworkNamespace: NS-other}}}
    b: {features: {networkResources: {namespaceIsolation: true}}}
  networks: {NS-other/fast: {}}
  pod: {metadata: {annotations: {v1.multus-cni.io/default-network: NS-other/fast}}}
  denied: ['policy "NS-b"', another namespace]

# 5. Node selectors
- name: selectors merge, and override with a warning
  policy: *full
  networks: {a: {nodeSelector: " rack = r1 "}, b: {nodeSelector: example.com/vlan}}
  pod: {metadata: &both {annotations: {k8s.v1.cni.cncf.io/networks: "a,b"}}, spec: {nodeSelector: {rack: r2, disk: ssd}}}
  warned: [rack]
  changed: {/spec/nodeSelector: {rack: r1, disk: ssd, example.com/vlan: ""}}
- name: selectors that conflict
  policy: *full
  networks: {a: {nodeSelector: rack=r1}, b: {nodeSelector: rack=r2}}
  pod: {metadata: *both}
  denied: [NS/a, NS/b, rack]
- {name: a selector of two labels, policy: *full, networks: {fast: {nodeSelector: "a=b,c=d"}}, pod: *uses, denied: [key=value]}

# 6. The Downward API
- name: a taken path is left alone
  policy: *full
  networks: *fast
  pod:
    <<: *uses
    spec:
      volumes: [&own {name: own, emptyDir: {}}]
      containers: [{name: a, resources: *one, volumeMounts: [{name: own, mountPath: /etc/podnetinfo/}]}, {name: b}]
  changed: {~c/1/volumeMounts: *mounts, /spec/volumes: [*own, {name: podnetinfo, downwardAPI: {items: [*labels, *annotations]}}]}
- name: the author's volume of that name is not spread
  policy: *full
  networks: *fast
  pod: {<<: *uses, spec: {volumes: [{name: podnetinfo, secret: {secretName: s}}]}}
  container: {resources: *one}
- name: hugepages
  policy: {features: {networkResources: {hugepagesDownwardApi: true}}}
  networks: *fast
  pod: *uses
  container: {resources: {limits: &pages {example.com/vf: "1", memory: 1Gi, hugepages-1Gi: 2Gi, hugepages-2Mi: "0"}, requests: *pages}}
  changed:
    ~c/0/volumeMounts: *mounts
    ~c/0/env: [{name: CONTAINER_NAME, value: main}]
    /spec/volumes:
    - name: podnetinfo
      downwardAPI:
        items:
        - *labels
        - *annotations
        - {path: hugepages_1G_request_main, resourceFieldRef: {containerName: main, resource: requests.hugepages-1Gi, divisor: 1Mi}}
        - {path: hugepages_1G_limit_main, resourceFieldRef: {containerName: main, resource: limits.hugepages-1Gi, divisor: 1Mi}}

# Sidecars, claims and DaemonSets
- name: a sidecar's device counts toward the total, and an init container's does not
  policy: &bare {features: {networkResources: {downwardApi: false}}}
  networks: *fast
  pod:
    metadata: {annotations: {k8s.v1.cni.cncf.io/networks: "fast,fast"}}
    spec: {initContainers: [{name: setup, resources: *one}, {name: plane, restartPolicy: Always, resources: *one}]}
  changed: {~c/0/resources: *one}
- name: what comes by a claim is not added, and the rest is
  policy: *bare
  needsRecentServer: true
  networks: {<<: *fast, claimed: {resourceName: example.com/rdma}}
  pod:
    metadata: {annotations: {k8s.v1.cni.cncf.io/networks: "fast,claimed", podusher.dev/network-claims: "example.com/a, example.com/rdma"}}
    spec: {resourceClaims: [{name: rdma, resourceClaimTemplateName: rdma}]}
  changed: {~c/0/resources: *one}
- name: a Pod that lists claims and has none is told
  policy: *bare
  networks: *fast
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: fast, podusher.dev/network-claims: example.com/vf}}}
  warned: [has no resourceClaims]
- name: a DaemonSet's Pod is warned of a network's nodes
  policy: *bare
  networks: &some-nodes {vlan: {nodeSelector: nic=fast}}
  pod:
    metadata: &of-daemon-set
      annotations: {k8s.v1.cni.cncf.io/networks: vlan}
      ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: "1", controller: true}]
  warned: [stay Pending, in the DaemonSet]
  changed: {/spec/nodeSelector/nic: fast}
- {name: unless its template selects them, policy: *bare, networks: *some-nodes, pod: {metadata: *of-daemon-set, spec: {nodeSelector: {nic: fast}}}}

- name: another namespace's network is refused by default
  policy: {features: {networkResources: {}}}
  pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: NS-infra/rail}}}
  denied: [in another namespace]
- name: a policy's own injection passes its isolation
  policy: &offersRail {features: {networkResources: {injections: [{label: rdma, annotations: {k8s.v1.cni.cncf.io/networks: NS-infra/rail}}]}}}
  networks: {NS-infra/rail: {}}
  pod: {metadata: {labels: {rdma: "true"}}}
  changed: {/metadata/annotations/k8s.v1.cni.cncf.io~1networks: NS-infra/rail}
- name: and opens no other network there
  policy: *offersRail
  pod: {metadata: {labels: {rdma: "true"}, annotations: {k8s.v1.cni.cncf.io/networks: "NS-infra/rail,NS-infra/storage"}}}
  denied: [NS-infra/storage]
- {name: a trailing comma is an empty item, policy: *offersRail, pod: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: "a,"}}}, denied: [empty item]}
