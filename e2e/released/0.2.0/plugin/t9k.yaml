apiVersion: v1
kind: ConfigMap
metadata:
  name: admission-features
data:
  _comment: not a setting
  scheduler.set-default-scheduler.pod-mutation: disabled
  storage.unheard-of.pod-mutation: enabled
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: admission-arguments
data:
  security.securitycontext.pod-mutation.json: '{"privileged": "mutate"}'
  security.container-nvidia-gpu-env.pod-mutation.json: '{"resource-regex": ["^example.com/gpu$"], "prevent-pod-creation": false}'
