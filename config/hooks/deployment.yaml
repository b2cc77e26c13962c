apiVersion: apps/v1
kind: Deployment
metadata:
  name: podusher-hooks
  namespace: podusher-hooks
  labels: {app.kubernetes.io/name: podusher-hooks}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: podusher-hooks}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podusher-hooks}
    spec:
      serviceAccountName: podusher-hooks
      # A Service's link could set a variable that is read as a flag.
      enableServiceLinks: false
      # The Pod's first process then collects what a killed worker leaves.
      shareProcessNamespace: true
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: podusher-hooks}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes: [{name: tmp, emptyDir: {sizeLimit: 512Mi}}]
      containers:
      - name: podusher-hooks
        image: podusher-hooks:0.3.0
        imagePullPolicy: IfNotPresent
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PODUSHER_PORT, value: "9443"}
        - {name: PODUSHER_ENABLE_LEADER_ELECTION, value: "true"}
        - {name: PODUSHER_OWNER_CLUSTER_ROLE, value: podusher-hooks}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: metrics, containerPort: 8080}
        volumeMounts: [{name: tmp, mountPath: /tmp}]
        # The workers warm up first.
        startupProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 2
          failureThreshold: 90
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 200m, memory: 384Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
