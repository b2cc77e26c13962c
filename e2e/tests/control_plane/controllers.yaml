# One workload of each built-in kind, and the objects that the API server fills their Pods in from.
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits:
  - {type: Container, max: {ephemeral-storage: 10Gi}, default: {memory: 1024Mi}, defaultRequest: {cpu: 0.1}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: quiet}
automountServiceAccountToken: false
imagePullSecrets: [{name: registry}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: usual}
value: 10
globalDefault: true
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: patient}
value: 5
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: kata
overhead: {podFixed: {cpu: 250m, memory: 128Mi}}
scheduling:
  nodeSelector: {pool: gpu}
  tolerations: [{key: sandbox, operator: Exists}]
---
apiVersion: v1
kind: Pod
metadata:
  name: bare
  labels: {app: bare}
  annotations:
    checksum/config:
spec:
  hostNetwork: true
  hostPID: false
  serviceAccount: quiet
  priorityClassName: system-node-critical
  activeDeadlineSeconds: 86_400
  nodeSelector: {}
  initContainers:
  - {name: sidecar, image: example/proxy, restartPolicy: Always, ports: [{containerPort: 15000}]}
  containers:
  - name: main
    image: example:5000/app
    args: []
    tty: false
    ports: [{containerPort: 8080}]
    env:
    - {name: EMPTY, value: ""}
    - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
    resources:
      limits:
        cpu: 1500m
        nvidia.com/gpu:
    readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
    livenessProbe: {grpc: {port: 81}}
    lifecycle: {preStop: {httpGet: {port: 80}}}
    volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: false}]
  volumes:
  - name: scratch
    emptyDir:
  - {name: host, hostPath: {path: /data}}
  - {name: settings, configMap: {name: settings}}
  - {name: secret, secret: {secretName: secret}}
  - {name: shm, emptyDir: {medium: Memory, sizeLimit: 2048Mi}}
  - {name: weights, image: {reference: example/weights:1}}
  - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
  - name: claim
    ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod-level, labels: {app: pod-level}}
spec:
  resources: {limits: {cpu: 4, memory: 8Gi}}
  initContainers:
  - {name: setup, image: example/app:1, resources: {requests: {cpu: 2}}}
  containers:
  - {name: a, image: example/app:1, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  - {name: b, image: example/app:1, resources: {requests: {cpu: 500m, memory: 1Gi}}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: replication}
spec:
  template:
    metadata: {labels: {app: replication}}
    spec:
      containers: [{name: main, image: example/app:1}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: replica-set}
spec:
  selector: {matchLabels: {app: replica-set}}
  template:
    metadata: {name: ignored, labels: {app: replica-set}, annotations: {a: b}}
    spec:
      runtimeClassName: sandbox
      priorityClassName: patient
      containers: [{name: main, image: example/app:latest}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deployment}
spec:
  selector: {matchLabels: {app: deployment}}
  template:
    metadata: {labels: {app: deployment}}
    spec:
      initContainers: [{name: setup, image: example/app:1}]
      containers: [{name: main, image: example/app:1}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stateful-set}
spec:
  serviceName: headless
  ordinals: {start: 3}
  selector: {matchLabels: {app: stateful-set}}
  template:
    metadata: {labels: {app: stateful-set}}
    spec:
      containers: [{name: main, image: example/app:1, volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: other, emptyDir: {}}, {name: data, emptyDir: {}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon-set}
spec:
  selector: {matchLabels: {app: daemon-set}}
  template:
    metadata: {labels: {app: daemon-set}}
    spec:
      hostNetwork: true
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
      containers: [{name: main, image: example/app:1, ports: [{containerPort: 9100}]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  template:
    metadata: {labels: {app: job}}
    spec: {restartPolicy: Never, containers: [{name: main, image: example/app:1}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 1
  backoffLimitPerIndex: 1
  template:
    metadata: {labels: {app: indexed}}
    spec:
      restartPolicy: Never
      initContainers: [{name: setup, image: example/app:1}]
      containers: [{name: main, image: example/app:1}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cron-job}
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: cron-job}}
        spec: {restartPolicy: OnFailure, containers: [{name: main, image: example/app:1}]}
