apiVersion: apps/v1
kind: Deployment
metadata:
  name: podusher
  namespace: podusher-system
  labels: {app.kubernetes.io/name: podusher}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: podusher}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podusher}
    spec:
      serviceAccountName: podusher
      priorityClassName: podusher
      # A Service's link could set a variable that is read as a flag.
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: podusher}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: podusher
        image: podusher:0.3.0
        imagePullPolicy: IfNotPresent
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PODUSHER_PORT, value: "9443"}
        - {name: PODUSHER_ENABLE_LEADER_ELECTION, value: "true"}
        - {name: PODUSHER_OWNER_CLUSTER_ROLE, value: podusher}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: metrics, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 64Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
