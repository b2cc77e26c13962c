# Lets GPU Pods onto nodes with the taint nvidia.com/gpu. gpu-nodes-only.yaml keeps other Pods off them.
# A Pod with a DRA claim counts as one with a GPU.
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
      expression: containers(object).exists(c, accelerators(c) > 0) || size(object.spec.?resourceClaims.orValue([])) > 0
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
