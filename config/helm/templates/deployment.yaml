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
    {{- /* On the host's network there may be no free node for one more replica. */}}
    rollingUpdate: {maxUnavailable: {{ if .Values.hostNetwork }}1{{ else }}0{{ end }}, maxSurge: 1}
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "podusher") (.Values.podLabels | default dict) | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: podusher
      priorityClassName: {{ .Values.priorityClassName | default "podusher" | quote }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      # A Service's link could set a variable that is read as a flag.
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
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
        image: {{ include "podusher.image" . | quote }}
        imagePullPolicy: IfNotPresent
        env:
        {{- include "podusher.env" . | trim | nindent 8 }}
        {{- if .Values.certificateSecret }}
        volumeMounts: [{name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
        {{- end }}
        ports:
        - {name: webhook, containerPort: {{ include "podusher.port" . }} }
        - {name: metrics, containerPort: {{ include "podusher.metricsPort" . }} }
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
