- name: privileged, Ignore leaves the container alone
  policy: {features: {securityContext: {privileged: Ignore}}}
  container: &privileged {securityContext: {privileged: true}}
- name: privileged, Deny
  policy: &deny {features: {securityContext: {}}}
  container: *privileged
  denied: ['container "main" sets securityContext.privileged=true; set it to false']
- name: privileged, Mutate
  policy: &mutate {features: {securityContext: {privileged: Mutate, allowPrivilegeEscalation: Mutate}}}
  container: *privileged
  warned: [changed the Pod, privileged=true]
  changed: {~c/0/securityContext: {privileged: false, allowPrivilegeEscalation: false}}
  applied: NS-p/securityContext
- name: escalation true, Ignore
  policy: &ignore {features: {securityContext: {allowPrivilegeEscalation: Ignore}}}
  container: &escalates {securityContext: {allowPrivilegeEscalation: true}}
- name: escalation true, Deny
  policy: *deny
  container: *escalates
  denied: [allowPrivilegeEscalation=true]
- name: escalation true, Mutate
  policy: *mutate
  container: *escalates
  warned: [allowPrivilegeEscalation=true]
  changed: {~c/0/securityContext: &safe {allowPrivilegeEscalation: false}}
- name: escalation unset, Ignore
  policy: *ignore
- name: escalation unset, Mutate
  policy: *mutate
  changed: {~c/0/securityContext: *safe}
- name: escalation unset, Deny, in init and sidecar containers too
  policy: *deny
  pod: {spec: {initContainers: [{name: a}, {name: b, restartPolicy: Always, securityContext: {runAsUser: 1}}]}}
  changed:
    ~c/0/securityContext: *safe
    /spec/initContainers/0/securityContext: *safe
    /spec/initContainers/1/securityContext/allowPrivilegeEscalation: false
- name: a Pod that needs nothing gets no annotation
  policy: *deny
  container: {securityContext: *safe}
- name: every violation is listed
  policy: *deny
  pod: {spec: {containers: [{name: a, securityContext: {privileged: true, allowPrivilegeEscalation: true}}, {name: b, <<: *privileged}]}}
  denied: ['"a" sets securityContext.privileged', '"a" sets securityContext.allowPriv', '"b" sets securityContext.privileged']
- name: CAP_SYS_ADMIN, Deny
  policy: *deny
  container: &admin {securityContext: {capabilities: {add: [CAP_SYS_ADMIN, SYS_ADMIN, IPC_LOCK, CAP_SYS_ADMIN]}}}
  denied: [CAP_SYS_ADMIN]
- name: CAP_SYS_ADMIN, Mutate takes both spellings out
  policy: *mutate
  container: *admin
  warned: [CAP_SYS_ADMIN]
  changed: {~c/0/securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [IPC_LOCK]}}}
- name: CAP_SYS_ADMIN, Ignore
  policy: *ignore
  container: *admin
- name: Mutate cannot keep a Bidirectional mount
  policy: *mutate
  pod: {spec: {volumes: [{name: data, emptyDir: {}}]}}
  container: {<<: *privileged, volumeMounts: [{name: data, mountPath: /data, mountPropagation: Bidirectional}]}
  denied: [Bidirectional]
- name: Windows gets neither field
  policy: *mutate
  pod: {spec: {os: {name: windows}}}
- name: a host process cannot be mutated
  policy: *mutate
  pod: &host {spec: {os: {name: windows}, hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}}
  denied: [hostProcess]
- name: a host process, Ignore
  policy: {features: {securityContext: {privileged: Ignore}}}
  pod: *host
- name: the feature is off
  policy: {features: {securityContext: {enabled: false}}}
  container: *privileged

# SYS_ADMIN, as runtimes read it.
- {name: the spelling that containerd grants, policy: &byDefault {features: {securityContext: {}}}, container: {securityContext: {capabilities: {add: [SYS_ADMIN]}}}, denied: [SYS_ADMIN]}
- {name: in any case of letters, policy: *byDefault, container: {securityContext: {capabilities: {add: [ſys_admin]}}}, denied: [ſys_admin]}
- {name: or among all, policy: *byDefault, container: {securityContext: {capabilities: {add: [all]}}}, denied: [capability all]}
- name: the same policy's podSecurity can allow it
  policy: &allowsSysAdmin {features: {securityContext: {}, podSecurity: {allow: {capabilities: [SYS_ADMIN]}}}}
  container: &mounts {securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [SYS_ADMIN]}}}
- {name: but not for another policy, policies: {a: *allowsSysAdmin, b: *byDefault}, container: *mounts, denied: ['"NS-b"']}
