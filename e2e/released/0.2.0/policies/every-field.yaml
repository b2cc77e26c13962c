# Every field of the release's CRD, with a value other than its default wherever that leaves the policy at work.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: every-field
spec:
  mode: Warn
  priority: 7
  failurePolicy: Ignore
  early: true
  standby: true
  help: Ask the platform team.
  params: {closedQueue: closed, limits: {gpus: 4}}
  workloads:
    action: Deny
    resources: [{group: example.com, resource: trainings}]
  match:
    namespaceSelector:
      matchLabels: {tenant: "true"}
      matchExpressions: [{key: tier, operator: NotIn, values: [system]}]
    podSelector:
      matchLabels: {app: notebook}
      matchExpressions: [{key: stage, operator: In, values: [test, live]}]
    matchConditions:
    - {name: has-containers, expression: size(object.spec.containers) > 0}
  features:
    securityContext: {enabled: true, privileged: Mutate, allowPrivilegeEscalation: Ignore}
    nvidiaGpuEnv:
      enabled: true
      resourceRegex: [^example.com/gpu$]
      preventPodCreation: false
      allowNone: true
      gpuContainerEnvFrom: Deny
    accelerators:
      enabled: true
      vendors: [nvidia, amd, gaudi, ascend, iluvatar]
      requests: Remove
      envFrom: Deny
      allowEnv: [NVIDIA_MOFED]
      resourceRegex: {nvidia: [^example.com/a100$]}
      sharing:
      - {scheme: hami, schedulerName: batch, writers: ["system:serviceaccount:hami:scheduler"]}
      custom:
      - {name: acme, resourceRegex: [^acme.example/xpu$], variable: ACME_VISIBLE_DEVICES, noDevices: none}
    podSecurity:
      enabled: true
      level: Restricted
      version: v1.34
      fix: false
      allow:
        capabilities: [IPC_LOCK]
        checks: [hostPorts]
        hostPaths: [{pathPrefix: /data, readOnly: true}]
    defaultScheduler: {enabled: true, schedulerName: batch}
    networkResources:
      enabled: true
      resourceNameKeys: [example.com/resourceName]
      honorExistingResources: true
      downwardApi: false
      hugepagesDownwardApi: true
      defaultNetworkNamespace: networks
      namespaceIsolation: true
      globalNamespaces: [networks]
      injections:
      - {label: fast, annotations: {example.com/speed: fast}}
  rules:
  - name: queue
    operations: [Create, Update, Resize, Debug]
    matchConditions:
    - {name: has-labels, expression: has(object.metadata.labels)}
    variables:
    - {name: queue, expression: "object.metadata.labels[?'queue'].orValue('default')"}
    mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/metadata/labels/queue', value: variables.queue}]"
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{enableServiceLinks: false}}"
    validations:
    - expression: variables.queue != params.closedQueue
      message: The queue is closed.
      messageExpression: "'The queue ' + variables.queue + ' takes no Pods.'"
      reason: Forbidden
  exemptions:
  - name: drivers
    reason: They load kernel modules.
    expires: "2999-01-01T00:00:00Z"
    from: [securityContext]
    namespaces: [drivers]
    namespaceSelector:
      matchLabels: {drivers: "true"}
      matchExpressions: [{key: tier, operator: In, values: [node]}]
    serviceAccounts: [drivers/installer]
    users: [alice]
    groups: [platform]
    podSelector:
      matchLabels: {role: driver}
      matchExpressions: [{key: vendor, operator: In, values: [example]}]
    images: [example.com/driver:*]
status:
  observedGeneration: 1
  conditions:
  - type: Accepted
    status: "True"
    reason: Compiled
    message: The policy compiles.
    observedGeneration: 1
    lastTransitionTime: "2026-01-01T00:00:00Z"
  features: securityContext,podSecurity,nvidiaGpuEnv,accelerators,defaultScheduler,networkResources
  matchedNamespaces: 1
  replicas: 2/2
  certificateExpiry: "2026-04-01T00:00:00Z"
  audit: {pods: 3, violations: 2, denied: 1, changed: 1, uncertain: 1, time: "2026-01-01T00:00:00Z"}
  exemptions:
  - {name: drivers, expired: false, pods: 1}
