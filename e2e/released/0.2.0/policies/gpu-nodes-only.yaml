# Refuses a Pod without a GPU that tolerates the taint nvidia.com/gpu, so that it cannot use up a GPU node's CPUs.
# A Pod that names its node is kept off only by a taint with the effect NoExecute.
# Exempt Pods that get their GPUs by a DRA claim or a KAI fraction, since those have no limit to count.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: gpu-nodes-only
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: gpu-nodes-only
    matchConditions:
    - name: has-no-gpu
      expression: (object.spec.containers + object.spec.?initContainers.orValue([])).all(c, accelerators(c) == 0)
    validations:
    # A toleration without a key tolerates every taint.
    - expression: object.spec.?tolerations.orValue([]).all(t, !(t.?key.orValue('') in ['', 'nvidia.com/gpu']))
      message: the Pod has no GPU; remove its toleration of nvidia.com/gpu, and any without a key
