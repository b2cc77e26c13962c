# Gives GPU containers a /dev/shm in memory, since data loaders and NCCL outgrow the usual 64 MiB.
# Leave out Pods that share a GPU by MPS: its device plugin mounts a /dev/shm of its own, which this would hide.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: shared-memory
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: shared-memory
    variables:
    - name: lacking
      expression: >-
        object.spec.containers.filter(c, accelerators(c) > 0
          && !c.?volumeMounts.orValue([]).exists(m, m.mountPath == '/dev/shm'))
    matchConditions:
    - name: needed
      expression: size(variables.lacking) > 0
    mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{
            volumes: [Object.spec.volumes{name: 'podusher-shm', emptyDir: Object.spec.volumes.emptyDir{medium: 'Memory'}}],
            containers: variables.lacking.map(c, Object.spec.containers{name: c.name, volumeMounts: [
              Object.spec.containers.volumeMounts{name: 'podusher-shm', mountPath: '/dev/shm'}]})}}
