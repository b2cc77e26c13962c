- name: a label that a rule guards cannot be changed
  policy: &centre
    params: {centre: a}
    rules:
    - name: centre
      operations: [Create, Update]
      validations: [{expression: "object.metadata.labels.centre == params.centre", message: keep the cost centre}]
  pod: {metadata: {labels: {centre: a}}}
  update: {/metadata/labels/centre: b}
  denied: [keep the cost centre]
- {name: a Pod that the rule is false of can be updated, policy: *centre, pod: {metadata: {labels: {centre: b}}}, update: {/metadata/labels/c: d}}
- {name: and one that it fails for, policy: *centre, update: {/metadata/labels/c: d}}
- name: and one that its policy's condition fails for
  policy:
    <<: *centre
    match: {matchConditions: [{name: team, expression: "object.metadata.labels.team == 'a'"}]}
  update: {/metadata/labels/c: d}
- name: taking off the selected label is no way out
  policy: &selected
    <<: *centre
    match: {podSelector: {matchLabels: {billed: "true"}}}
  pod: {metadata: {labels: {billed: "true", centre: a}}}
  update: {/metadata/labels/billed: null, /metadata/labels/centre: b}
  denied: [keep the cost centre]
- name: putting it on later is no way in
  policy: *selected
  pod: {metadata: {labels: {centre: b}}}
  update: {/metadata/labels/billed: "true"}
  denied: [keep the cost centre]
- name: a rule that compares with the stored Pod denies a change
  policy:
    rules: [{name: fixed, operations: [Update], validations: [{expression: object.metadata.labels == oldObject.metadata.labels}]}]
  pod: {metadata: {labels: {a: b}}}
  update: {/metadata/labels/a: c}
  denied: [fixed]
- name: a rule about who asks is not excused by the stored Pod
  policy:
    rules: [{name: who, operations: [Debug], validations: [{expression: "'support' in request.userInfo.groups", message: ask support}]}]
  debug: {name: shell}
  denied: [ask support]
- name: a rule for creations sees no new image
  policy: &only-new
    rules: [{name: old, operations: [Create], validations: [{expression: "object.spec.containers[0].image == 'example/app:1' && !has(object.spec.ephemeralContainers)"}]}]
  update: {~c/0/image: "example/app:2"}
- {name: nor kubectl debug, policy: *only-new, debug: {name: shell}}
- name: a rule without operations sees a change to what it reads
  policy: &plain
    rules:
    - {name: all, operations: [Update], validations: [{expression: "true"}]}
    - {name: plain, validations: [{expression: "object.metadata.?labels.team.orValue('a') == 'a'"}]}
  update: {/metadata/labels/team: b}
  denied: [plain]
- {name: and no other, policy: *plain, pod: {metadata: {labels: {team: b}}}, update: {/metadata/labels/c: d}}
- {name: an older Pod may not go from bad to bad, policy: *plain, pod: {metadata: {labels: {team: b}}}, update: {/metadata/labels/team: c}, denied: [plain]}
- name: a controller is not stopped by it
  policy: *plain
  user: system:serviceaccount:kueue-system:kueue
  update: {/metadata/labels/team: b}
- name: but is by a rule that lists updates
  policy: *centre
  user: system:serviceaccount:kueue-system:kueue
  pod: {metadata: {labels: {centre: a}}}
  update: {/metadata/labels/centre: b}
  denied: [keep the cost centre]
- name: an older Pod cannot take any image
  policy:
    rules: [{name: ours, validations: [{expression: "containers(object).all(c, c.image.startsWith('ours/'))"}]}]
  update: {~c/0/image: "theirs/app:2"}
  denied: [ours]
- name: a rule for debugging that asks for a label is a gate
  policy:
    rules: [{name: gate, operations: [Debug], validations: [{expression: "object.metadata.?labels.debug.hasValue()"}]}]
  debug: {name: shell}
  denied: [gate]
- name: taking a finalizer away is never denied
  policy:
    rules: [{name: frozen, operations: [Update], validations: [{expression: "false"}]}]
  pod: {metadata: {finalizers: [example.com/hold]}}
  update: {/metadata/finalizers: null}
- name: a validation sees what the API server has by then
  policy:
    rules:
    - name: stored
      validations:
      - {expression: "object.status.qosClass == 'BestEffort' && request.options.kind == 'CreateOptions'"}
      - {expression: "false", message: it was judged}
  denied: ['rule "stored": it was judged']
- name: a resize cannot pass a cap
  needsRecentServer: true
  policy: &cap
    rules:
    - name: cap
      operations: [Resize]
      validations: [{expression: "request.subResource == 'resize' && int(object.spec.containers[0].resources.limits.cpu) < 9", message: too many}]
  container: &two {resources: {requests: {cpu: "1"}, limits: {cpu: "2"}}}
  update: {~c/0/resources/limits/cpu: "9"}
  resize: true
  denied: [too many]
- {name: but can stay under it, needsRecentServer: true, policy: *cap, container: *two, update: {~c/0/resources/limits/cpu: "8"}, resize: true}
- name: under kubectl debug a mutation changes only the new container
  policy:
    rules:
    - name: mirror
      operations: [Debug]
      mutations:
      - patchType: JSONPatch
        jsonPatch:
          expression: "['containers', 'ephemeralContainers'].map(list, JSONPatch{op: 'replace', path: '/spec/' + list + '/0/image', value: 'mirror/a:1'})"
  debug: {name: shell}
  changed: {/spec/ephemeralContainers/0/image: "mirror/a:1"}
