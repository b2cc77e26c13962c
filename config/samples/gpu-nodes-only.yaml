# Refuses a Pod without a GPU that tolerates the taint nvidia.com/gpu, so that it cannot use up a GPU node's CPUs.
# A Pod that names its node is kept off only by a taint with the effect NoExecute.
# A Pod with a DRA claim counts as one with a GPU, so claims may hold nothing else.
# Exempt Pods that get a KAI fraction, since those have no limit to count.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: gpu-nodes-only
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    accelerators:
      vendors: []
      claims:
        classes: [{name: gpu.nvidia.com}, {name: mig.nvidia.com}]
  rules:
  - name: gpu-nodes-only
    matchConditions:
    - name: has-no-gpu
      expression: containers(object).all(c, accelerators(c) == 0) && size(object.spec.?resourceClaims.orValue([])) == 0
    validations:
    # A toleration without a key tolerates every taint.
    - expression: object.spec.?tolerations.orValue([]).all(t, !(t.?key.orValue('') in ['', 'nvidia.com/gpu']))
      message: the Pod has no GPU; remove its toleration of nvidia.com/gpu, and any without a key
