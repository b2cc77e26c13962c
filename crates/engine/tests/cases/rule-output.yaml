- name: a field that Pods lack
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'spec': {'runtimeClass': 'a'}}"}}]}]}
  denied: [writer, did you mean runtimeClassName]
- name: a label's value
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'metadata': {'labels': {'by': request.userInfo.username}}}"}}]}]}
  user: system:serviceaccount:a:b
  denied: [writer, an invalid value for]
- name: a label's key
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'metadata': {'labels': {'a b': 'c'}}}"}}]}]}
  denied: [writer, invalid key]
- name: an annotation's key
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'metadata': {'annotations': {'a/b/c': 'd'}}}"}}]}]}
  denied: [writer, in annotations]
- name: a node selector
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'spec': {'nodeSelector': {'a': '-'}}}"}}]}]}
  denied: [writer, in nodeSelector]
- name: a volume's name
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'spec': {'volumes': [{'name': 'A_b'}]}}"}}]}]}
  denied: [writer, invalid volume name]
- name: a class's name
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'spec': {'priorityClassName': 'Low'}}"}}]}]}
  denied: [writer, invalid priorityClassName]
- name: a container twice
  policy: {rules: [{name: writer, mutations: [{patchType: JSONPatch, jsonPatch: {expression: "has(object.spec.initContainers) ? [] : [JSONPatch{op: 'copy', from: '/spec/containers', path: '/spec/initContainers'}]"}}]}]}
  denied: [writer, a second time]
- name: a limit below its request
  policy: {rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'spec': {'containers': [{'name': 'main', 'resources': {'limits': {'memory': '1Gi'}}}]}}"}}]}]}
  container: {resources: {requests: {memory: 1025Mi}}}
  denied: [writer, below its request]
- name: under Ignore the Pod stays as it was
  policy:
    failurePolicy: Ignore
    rules: [{name: writer, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "{'metadata': {'labels': {'a': 'b c'}}}"}}]}]
  warned: [an invalid value for]
