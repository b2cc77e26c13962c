# Classic rules, by name.
empty-exclusion:
  exclude: {any: [{resources: {namespaces: []}}]}
  validate: {pattern: {metadata: {labels: {team: "?*"}}}}
by-annotation:
  match: {any: [{resources: {kinds: [Pod], annotations: {example.com/inject: "t*"}}}]}
  validate: {deny: {}}
unprivileged:
  validate:
    pattern:
      spec:
        =(ephemeralContainers): [{=(securityContext): {=(privileged): "false"}}]
        =(initContainers): [{=(securityContext): {=(privileged): "false"}}]
        containers: [{=(securityContext): {=(privileged): "false"}}]
one-of:
  validate:
    anyPattern:
    - {metadata: {labels: {tier: gold | silver}}}
    - {spec: {containers: [{resources: {limits: {memory: "<=16Gi"}}}]}}
capabilities:
  validate:
    deny:
      conditions:
        all:
        - key: "{{ request.object.spec.[ephemeralContainers, initContainers, containers][].securityContext.capabilities.add[] }}"
          operator: AnyNotIn
          value: [NET_BIND_SERVICE]
each-image:
  preconditions:
    all: [{key: "{{ request.operation || 'BACKGROUND' }}", operator: NotEquals, value: DELETE}]
  validate:
    message: "{{ request.object.metadata.name }} has an image from elsewhere"
    foreach:
    - list: request.object.spec.containers
      preconditions: {all: [{key: "{{ element.name }}", operator: NotEquals, value: two}]}
      pattern: {image: images.example.com/*}
slow-to-stop:
  validate:
    deny:
      conditions:
        any: [{key: "{{ request.object.spec.terminationGracePeriodSeconds || `0` }}", operator: GreaterThan, value: 600}]
red-only:
  preconditions:
    any: [{key: "{{ request.object.metadata.labels.team || '' }}", operator: AnyIn, value: [r*, green]}]
  validate: {pattern: {spec: {containers: [{=(ports): [{=(hostPort): 0}]}]}}}
baseline:
  validate: {podSecurity: {level: baseline, version: latest, exclude: [{controlName: Host Ports, images: ["*/train:*"]}]}}
