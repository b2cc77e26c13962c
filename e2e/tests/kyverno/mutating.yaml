# Classic rules, by name.
defaults:
  mutate:
    patchStrategicMerge:
      metadata: {labels: {+(team): none, checked: "yes"}}
      spec: {securityContext: {+(runAsNonRoot): true}}
pull:
  mutate: {patchStrategicMerge: {spec: {containers: [{(image): "images.example.com/*", imagePullPolicy: Never}]}}}
evictable:
  mutate:
    patchStrategicMerge:
      metadata: {annotations: {+(example.com/safe-to-evict): "true"}}
      spec: {volumes: [{<(emptyDir): {}}]}
variables:
  preconditions:
    all: [{key: '{{ request.object.metadata.annotations."example.com/inject" || "" }}', operator: Equals, value: "true"}]
  mutate:
    foreach:
    - list: request.object.spec.containers
      patchStrategicMerge:
        spec: {containers: [{name: "{{ element.name }}", env: [{name: CONTAINER, value: "is {{ element.name }}"}]}]}
capabilities:
  mutate: {patchStrategicMerge: {spec: {containers: [{(name): "?*", securityContext: {capabilities: {drop: [NET_RAW]}}}]}}}
