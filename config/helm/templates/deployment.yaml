{{- if eq (toString .Values.enabled) "false" }}
{{- fail "enabled=false has no effect, as no parent chart has it as this chart's condition" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podusher
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "podusher.labels" $ }}
spec:
  replicas: {{ .Values.replicas | int }}
  selector:
    matchLabels: {app.kubernetes.io/name: podusher}
  strategy:
    {{- /* On the host's network there may be no free node for one more replica. */}}
    rollingUpdate: {maxUnavailable: {{ if .Values.hostNetwork }}1{{ else }}0{{ end }}, maxSurge: 1}
  template:
    metadata:
      labels: {{ include "podusher.podLabels" . }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: podusher
      priorityClassName: {{ .Values.priorityClassName | default "podusher" | quote }}
      {{- include "podusher.podSettings" . | trim | nindent 6 }}
      {{- with include "podusher.volumes" . | trim }}
      volumes: {{- . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
      {{- range .Values.topologySpreadConstraints }}
      {{- /* Without a selector, a constraint would count no Pod. */}}
      - {{ merge (deepCopy .) (dict "labelSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "podusher"))) | toJson }}
      {{- else }}
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: podusher}
      {{- end }}
      containers:
      - name: podusher
        image: {{ include "podusher.image" . | quote }}
        imagePullPolicy: IfNotPresent
        env:
        {{- include "podusher.env" . | trim | nindent 8 }}
        {{- with include "podusher.volumeMounts" . | trim }}
        volumeMounts: {{- . | nindent 8 }}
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
