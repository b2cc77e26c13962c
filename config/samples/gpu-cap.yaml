# Refuses a Pod that could hold more than four GPUs at once, by limits or by a DRA claim.
# A MIG slice or a time slice counts as one. Add the other device classes that your tenants use.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: gpu-cap
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    accelerators:
      vendors: []
      claims:
        classes:
        - {name: gpu.nvidia.com, maxDevices: 4}
        maxPerPod: 1
  rules:
  - name: gpu-cap
    variables:
    - name: gpus
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).transformMapEntry(i, c,
          {c.name: accelerators(c)})
    - name: sidecars
      expression: >-
        object.spec.?initContainers.orValue([])
          .map(c, c.?restartPolicy.orValue('') == 'Always', variables.gpus[c.name]).sum()
    - name: peak
      expression: >-
        variables.sidecars + ([object.spec.containers.map(c, variables.gpus[c.name]).sum()]
          + object.spec.?initContainers.orValue([])
            .map(c, c.?restartPolicy.orValue('') != 'Always', variables.gpus[c.name])).max()
    validations:
    - expression: variables.peak <= 4
      messageExpression: "'the Pod asks for %d GPUs; split it into Pods of at most 4'.format([variables.peak])"
    # A Pod does not show what its claim holds, so the two cannot be added up.
    - expression: variables.peak == 0 || size(object.spec.?resourceClaims.orValue([])) == 0
      message: ask for GPUs by limits or by a claim, and not by both
