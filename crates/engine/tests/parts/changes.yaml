# What generated rules, and the changes that they must notice, are made of.
params: {key: team, keys: [team, tier], queue: {name: a}}
variables:
- {name: labels, expression: "object.metadata.?labels.orValue({})"}
- {name: images, expression: "containers(object).map(c, c.image)"}

validations:
- object.metadata.labels.team == 'a'
- "!has(object.metadata.labels.tier)"
- "has(object.metadata.labels) && 'team' in object.metadata.labels"
- object.metadata.?labels[?params.key].orValue('a') == 'a'
- params.keys.all(k, variables.labels[?k].orValue('a') == 'a')
- size(variables.labels) < 2
- variables.labels.all(k, variables.labels[k] != 'b')
- object.metadata.?annotations[?'example.com/queue'].orValue('a') == params.queue.name
- "!has(object.metadata.annotations)"
- variables.images.all(image, image.startsWith('ours/'))
- object.spec.containers[0].image.startsWith('ours/')
- object.spec.?initContainers.orValue([]).filter(c, c.name == 'init').all(c, c.image != 'theirs/a')
- object.spec.?tolerations.orValue([]).all(t, t.?key.orValue('') != 'gpu')
- size(object.spec.?tolerations.orValue([])) < 3
- object.spec.?nodeSelector.pool.optMap(pool, pool == 'cpu').orValue(true)
- "!has(object.spec.activeDeadlineSeconds) || object.metadata.labels.team == 'a'"
- size(object.spec.?schedulingGates.orValue([])) > 0
- "!('example.com/hold' in object.metadata.?finalizers.orValue([]))"
- object.spec.containers.all(c, c.resources.?requests.cpu.orValue('1') == '1')
- "[object.metadata, object.spec].all(part, !has(dyn(part).nodeSelector))"
- object.spec.restartPolicy == 'Always'

pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, labels: {team: a}}
  spec:
    automountServiceAccountToken: false
    schedulingGates: [{name: example.com/queue}]
    initContainers: [{name: init, image: ours/a}]
    containers: [{name: main, image: ours/a, resources: {requests: {cpu: '1'}}}]

# Each is a JSON patch of that Pod.
updates:
- [{op: add, path: /metadata/labels, value: {team: b}}]
- [{op: add, path: /metadata/labels, value: {team: a, tier: a}}]
- [{op: add, path: /metadata/labels, value: {team: a, tier: b}}]
- [{op: add, path: /metadata/labels, value: {team: a, other: a}}]
- [{op: add, path: /metadata/labels, value: {other: b}}]
- [{op: add, path: /metadata/labels, value: {}}, {op: remove, path: /metadata/labels}]
- [{op: add, path: /metadata/annotations, value: {example.com/queue: b}}]
- [{op: add, path: /metadata/annotations, value: {note: b}}]
- [{op: add, path: /metadata/finalizers, value: [example.com/hold]}]
- [{op: add, path: /spec/containers/0/image, value: ours/b}]
- [{op: add, path: /spec/containers/0/image, value: theirs/a}]
- [{op: add, path: /spec/initContainers/0/image, value: theirs/a}]
- [{op: add, path: /spec/tolerations/-, value: {key: gpu, operator: Exists}}]
- [{op: add, path: /spec/tolerations/-, value: {key: spot, operator: Exists}}]
- [{op: add, path: /spec/nodeSelector, value: {pool: gpu}}]
- [{op: add, path: /spec/nodeSelector, value: {pool: cpu}}]
- [{op: add, path: /spec/activeDeadlineSeconds, value: 60}]
- [{op: add, path: /spec/schedulingGates, value: []}, {op: remove, path: /spec/schedulingGates}]
otherChanges:
- [{op: add, path: /spec/containers/0/resources/requests/cpu, value: '90'}]
- [{op: add, path: /spec/ephemeralContainers, value: [{name: shell, image: theirs/a}]}]
- [{op: add, path: /spec/ephemeralContainers, value: [{name: shell, image: ours/a}]}]
