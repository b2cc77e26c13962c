# Keeps Pods out of the node's namespaces and files. A hostPath can lead to the node, and so to its GPUs.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: no-host-access
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: no-host-access
    validations:
    - expression: "['hostNetwork', 'hostPID', 'hostIPC'].all(field, !object.spec[?field].orValue(false))"
      message: remove hostNetwork, hostPID and hostIPC
    - expression: object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
      message: use a PersistentVolumeClaim in place of a hostPath volume
