apiVersion: apps/v1
kind: Deployment
metadata:
  name: podusher
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: podusher}
spec:
  replicas: {{ .Values.replicas | int }}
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
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.certificateSecret }}
      volumes: [{name: certificate, secret: {secretName: {{ quote . }} }}]
      {{- end }}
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
        image: {{ .Values.image | quote }}
        imagePullPolicy: IfNotPresent
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PODUSHER_PORT, value: "9443"}
        - {name: PODUSHER_ENABLE_LEADER_ELECTION, value: "true"}
        - {name: PODUSHER_OWNER_CLUSTER_ROLE, value: podusher}
        {{- range $name, $value := .Values.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }} }
        {{- end }}
        {{- if .Values.certificateSecret }}
        - {name: PODUSHER_DISABLE_CERT_ROTATION, value: "true"}
        volumeMounts: [{name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
        {{- end }}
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
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
