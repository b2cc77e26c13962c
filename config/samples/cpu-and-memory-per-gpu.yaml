# Holds a GPU Pod to 12 CPUs and 128 GiB for each GPU, so that it cannot strand the node's other GPUs.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: cpu-and-memory-per-gpu
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: cpu-and-memory-per-gpu
    variables:
    - name: init
      expression: object.spec.?initContainers.orValue([])
    # What runs at one time: the regular containers with the sidecars, or one init container. The Pod may also have
    # requests of its own.
    - name: groups
      expression: >-
        [object.spec.containers + variables.init.filter(c, c.?restartPolicy.orValue('') == 'Always')]
          + variables.init.map(c, [c]) + [[dyn(object.spec)]]
    - name: gpus
      expression: variables.groups.map(group, group.map(c, accelerators(c)).sum()).max()
    - name: requests
      expression: >-
        ['cpu', 'memory'].transformMapEntry(i, resource, {resource: variables.groups.map(group, group.map(c,
          quantity(c.?resources.?requests[?resource].orValue('0')).asApproximateFloat()).sum()).max()})
    matchConditions:
    - name: has-gpu
      expression: variables.gpus > 0
    validations:
    - expression: variables.requests.cpu <= double(variables.gpus * 12)
      messageExpression: "'request at most %d CPUs beside %d GPUs'.format([variables.gpus * 12, variables.gpus])"
    - expression: variables.requests.memory <= double(variables.gpus * 128 * 1024 * 1024 * 1024)
      messageExpression: "'request at most %dGi of memory beside %d GPUs'.format([variables.gpus * 128, variables.gpus])"
