# defaultScheduler
- name: the default scheduler is replaced
  policy: &scheduler {features: {defaultScheduler: {schedulerName: batch}}}
  pod: {spec: {schedulerName: default-scheduler}}
  changed: {/spec/schedulerName: batch}
- {name: another scheduler is kept, policy: *scheduler, pod: {spec: {schedulerName: mine}}}

# Order
- name: priority comes before the name
  policies: {a: *scheduler, b: {priority: 1, features: {defaultScheduler: {schedulerName: high}}}}
  changed: {/spec/schedulerName: high}
  applied: NS-b/defaultScheduler
- name: ties go by name, and the annotation is sorted
  policies:
    a: {features: {defaultScheduler: {schedulerName: first}}}
    b: *scheduler
    c: &guard {priority: 5, features: {securityContext: {}}}
  pod: {metadata: {annotations: {podusher.dev/applied: forged/text}}}
  changed: {/spec/schedulerName: first, ~c/0/securityContext: &safe {allowPrivilegeEscalation: false}}
  applied: NS-a/defaultScheduler,NS-c/securityContext
- name: the strictest setting wins whatever the priority
  policies: {a: {priority: 9, features: {securityContext: {privileged: Ignore}}}, b: *guard}
  container: &privileged {securityContext: {privileged: true}}
  denied: ['policy "NS-b"']

# Matching
- name: a namespace selector that does not match
  policy: &teams {<<: *guard, match: {namespaceSelector: {matchExpressions: [{key: team, operator: In, values: [a, b]}]}}}
  namespaceLabels: {team: c}
  container: *privileged
- {name: and one that does, policy: *teams, namespaceLabels: {team: b}, container: *privileged, denied: [privileged]}
- name: a Pod selector that does not match
  policy: &batch {<<: *guard, match: {podSelector: {matchLabels: {tier: batch}}}}
  container: *privileged
- {name: and a Pod that does, policy: *batch, pod: {metadata: {labels: {tier: batch}}}, container: *privileged, denied: [privileged]}
- name: a tenant cannot claim a mirror Pod
  policy: *guard
  pod: &mirror {metadata: {annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeName: node}}
  container: *privileged
  denied: [privileged]
- {name: a node can, policy: *guard, pod: *mirror, container: *privileged, user: "system:node:node", groups: ["system:nodes"]}

# Modes
- name: Warn says what it would do
  policy: {mode: Warn, features: {securityContext: {}, defaultScheduler: {schedulerName: batch}}}
  container: *privileged
  warned: ['policy "NS-p" would deny the Pod', would change the Pod, batch]
- {name: Audit says nothing, policy: {<<: *guard, mode: Audit}, container: *privileged}
- name: Warn does not loosen an enforcing policy
  policies:
    a: {features: {nvidiaGpuEnv: {}}}
    b: {mode: Audit, priority: 9, features: {nvidiaGpuEnv: {resourceRegex: [example.com/]}}}
  container: {resources: {limits: {example.com/gpu: 1}}}
  changed: {~c/0/env: [&void {name: NVIDIA_VISIBLE_DEVICES, value: void}]}
- name: Warn is silent about what is already enforced
  policies: {a: *guard, b: {<<: *guard, mode: Warn}}
  changed: {~c/0/securityContext: *safe}

# Exemptions
- name: by namespace
  policy: {<<: *guard, exemptions: [{name: e, from: ["*"], namespaces: [NS], expires: "2999-01-01T00:00:00Z"}]}
  container: *privileged
- name: by the namespace's labels
  policy: {<<: *guard, exemptions: [{name: e, from: [securityContext], namespaceSelector: {matchLabels: {infra: "true"}}}]}
  namespaceLabels: {infra: "true"}
  container: *privileged
- name: by ServiceAccount
  policy: {<<: *guard, exemptions: [{name: e, from: ["*"], serviceAccounts: [NS/default]}]}
  container: *privileged
- name: not by a ServiceAccount of that name elsewhere
  policy: {<<: *guard, exemptions: [{name: e, from: ["*"], serviceAccounts: [other/default]}]}
  container: *privileged
  denied: [privileged]
- name: by group
  policy: &ops {<<: *guard, exemptions: [{name: e, from: ["*"], groups: [ops], podSelector: {matchLabels: {app: agent}}}]}
  groups: [ops]
  pod: {metadata: {labels: {app: agent}}}
  container: *privileged
- {name: every condition must hold, policy: *ops, groups: [ops], container: *privileged, denied: [privileged]}
- name: not once expired
  policy: {<<: *guard, exemptions: [{name: e, from: ["*"], users: [admin], expires: "2001-01-01T00:00:00+02:00"}]}
  container: *privileged
  denied: [privileged]
- name: only from its own policy
  policies: {a: {<<: *guard, exemptions: [{name: e, from: ["*"], users: [admin]}]}, b: *guard}
  container: *privileged
  denied: ['policy "NS-b"']
- name: only from the feature that it names
  policy: {features: {securityContext: {}, nvidiaGpuEnv: {}}, exemptions: [{name: e, from: [securityContext], users: [admin]}]}
  container: *privileged
  changed: {~c/0/env: [*void]}
- name: images lift guards container by container, and nothing else
  policy: &images
    features: {securityContext: {}, defaultScheduler: {schedulerName: batch}}
    exemptions: [{name: e, from: ["*"], users: [admin], images: [trusted/*]}]
  pod: {spec: {containers: [&trusted {name: a, image: trusted/deep/agent:1, <<: *privileged}, {name: b, image: untrusted/agent:1}]}}
  changed: {~c/1/securityContext: *safe, /spec/schedulerName: batch}
- {name: unless every container matches, policy: *images, container: *trusted}

# Ephemeral containers
- name: only the new container is guarded
  policy: &guards {features: {securityContext: {}, nvidiaGpuEnv: {}, defaultScheduler: {schedulerName: batch}}}
  container: *privileged
  debug: {name: shell}
  changed: {/spec/ephemeralContainers/0/securityContext: *safe, /spec/ephemeralContainers/0/env: [*void]}
- {name: a privileged one is denied, policy: *guards, debug: {name: shell, <<: *privileged}, denied: ['"shell"']}
- name: forging the rest of the Pod gains nothing
  policy: {<<: *guard, exemptions: [{name: e, from: ["*"], serviceAccounts: [NS/agent]}]}
  debug: {name: shell, <<: *privileged}
  update: {/spec/serviceAccountName: agent, /spec/os: {name: windows}}
  denied: ['"shell"']

# Updates
- name: an old Pod can change its image
  policy: *guards
  container: *privileged
  update: &swap {~c/0/image: example/other:2}
- {name: but not out of an image exemption, policy: *images, container: *trusted, update: *swap, denied: [privileged]}
- {name: not even by someone who never had it, policy: *images, container: *trusted, user: tenant, update: *swap, denied: [privileged]}
- name: nor because a second policy exempts any image
  policies:
    baseline: {features: {securityContext: {}}, exemptions: [{name: e, from: ["*"], users: [admin]}]}
    strict: *images
  container: *trusted
  user: tenant
  update: *swap
  denied: ['policy "NS-strict"', privileged]
- name: a change that an update would need is a denial
  policy: *images
  container: {image: trusted/agent:1}
  update: *swap
  denied: [allowPrivilegeEscalation unset]
- name: an old CDI annotation cannot ask for more
  policy: *guards
  pod: {metadata: {annotations: {cdi.k8s.io/a: nvidia.com/gpu=0}}}
  update: {/metadata/annotations/cdi.k8s.io~1a: nvidia.com/gpu=all}
  denied: [cdi.k8s.io/a]
- name: Warn tells of an update
  policy: {<<: *guards, mode: Warn}
  update: {/metadata/annotations: {nvidia.cdi.k8s.io: all}}
  warned: [would deny]

# Samples
- name: the tenants sample
  sample: tenants
  namespaceLabels: {tenant: "true"}
  changed: {~c/0/securityContext: *safe, ~c/0/env: [*void]}
- {name: the warn-first sample, sample: warn-first, container: *privileged, warned: [privileged]}
- name: the batch-scheduler sample
  sample: batch-scheduler
  namespaceLabels: {tenant: "true"}
  container: {resources: {limits: {volcano.sh/vgpu-number: 1}}}
  changed: {/spec/schedulerName: volcano, ~c/0/securityContext: *safe}

- name: a refused change of image names the exemption that it leaves
  policy: {features: {securityContext: {}}, exemptions: [{name: builders, from: [securityContext], namespaces: [NS], images: ["example/engine:*"]}]}
  container: {image: "example/engine:1", securityContext: {privileged: true}}
  update: {~c/0/image: "example/nop:1"}
  denied: [leaves the exemption "builders"]
