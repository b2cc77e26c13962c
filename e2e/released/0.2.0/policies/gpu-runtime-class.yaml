# Runs Pods that have an NVIDIA GPU with the RuntimeClass nvidia, which must exist.
# Leave this out where GPUs arrive by CDI or DRA, as they do under a recent GPU Operator.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: gpu-runtime-class
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: gpu-runtime-class
    matchConditions:
    - name: wants-nvidia-gpu
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
          accelerators(c) > 0 && c.resources.limits.exists(resource, resource.startsWith('nvidia.com/')))
    mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{runtimeClassName: object.spec.?runtimeClassName.orValue('nvidia')}}"
