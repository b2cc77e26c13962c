# Lets GPU Pods onto tainted GPU nodes, and runs them with the RuntimeClass nvidia, which must exist.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: gpu-nodes
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: gpu-nodes
    matchConditions:
    - name: wants-gpu
      expression: object.spec.containers.exists(c, 'nvidia.com/gpu' in c.?resources.?limits.orValue({}))
    variables:
    - name: tolerations
      expression: object.spec.?tolerations.orValue([])
    mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.tolerations.exists(t, t.?key.orValue('') == 'nvidia.com/gpu') ? [] :
          [JSONPatch{op: 'add', path: '/spec/tolerations',
                     value: [{'key': 'nvidia.com/gpu', 'operator': 'Exists'}] + variables.tolerations}]
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{runtimeClassName: object.spec.?runtimeClassName.orValue('nvidia')}}"
