{{- /*
After an uninstall, this has the policies say that nothing enforces them. It runs last, with a role of its own. By then
the leader may no longer write, and the release is gone whether or not the Job can run.
*/ -}}
{{- define "podusher.uninstallHook" -}}
name: podusher-uninstall
labels: {{ include "podusher.labelsWith" (list $ (dict "app.kubernetes.io/name" "podusher" "app.kubernetes.io/component" "uninstall")) }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "podusher.uninstallHook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "podusher.uninstallHook" . | nindent 2 }}
rules:
- apiGroups: [podusher.dev]
  resources: [admissionpolicies]
  verbs: [list]
- apiGroups: [podusher.dev]
  resources: [admissionpolicies/status]
  verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "podusher.uninstallHook" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podusher-uninstall}
subjects: [{kind: ServiceAccount, name: podusher-uninstall, namespace: {{ .Release.Namespace | quote }} }]
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "podusher.uninstallHook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 0
  # Helm would wait for five minutes on an image that cannot be pulled.
  activeDeadlineSeconds: 60
  template:
    metadata:
      {{- /* Whatever lets the replicas reach the API server, such as a NetworkPolicy, then holds for this Pod too. */}}
      labels: {{ include "podusher.podLabels" . }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      serviceAccountName: podusher-uninstall
      {{- /* The chart's own class is gone. */}}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "podusher.podSettings" . | trim | nindent 6 }}
      containers:
      - name: mark-uninstalled
        image: {{ include "podusher.image" . | quote }}
        imagePullPolicy: IfNotPresent
        args: [mark-uninstalled]
        {{- /* It takes no flag, and a bad one would stop it. A proxy's variables still count. */}}
        env:
        {{- range include "podusher.env" . | fromYamlArray }}
        {{- if not (hasPrefix "PODUSHER_" .name) }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
