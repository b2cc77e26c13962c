{{- /* After `helm upgrade --reuse-values` a newer value can be absent, so each has its default here too. */ -}}

{{- define "podusher.port" -}}
{{ get (.Values.env | default dict) "PODUSHER_PORT" | default .Values.port | default 9443 | int }}
{{- end }}

{{- define "podusher.metricsPort" -}}
{{ .Values.metricsPort | default 8080 | int }}
{{- end }}

{{- define "podusher.image" -}}
{{- if not .Values.image -}}
{{ index .Chart.Annotations "podusher.dev/image" }}
{{- else if kindIs "string" .Values.image -}}
{{ .Values.image }}
{{- else if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{- /* The container's variables: the chart's own, less those that .Values.env sets, and then those. */ -}}
{{- define "podusher.env" -}}
{{- $given := .Values.env | default dict }}
{{- $own := list
  (dict "name" "POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name")))
  (dict "name" "PODUSHER_PORT" "value" (include "podusher.port" .))
  (dict "name" "PODUSHER_ENABLE_LEADER_ELECTION" "value" "true")
  (dict "name" "PODUSHER_OWNER_CLUSTER_ROLE" "value" "podusher")
}}
{{- if ne (include "podusher.metricsPort" .) "8080" }}
{{- $own = append $own (dict "name" "PODUSHER_METRICS_ADDR" "value" (print ":" (include "podusher.metricsPort" .))) }}
{{- end }}
{{- if .Values.certificateSecret }}
{{- $own = append $own (dict "name" "PODUSHER_DISABLE_CERT_ROTATION" "value" "true") }}
{{- end }}
{{- if .Values.registrySecret }}
{{- $own = append $own (dict "name" "PODUSHER_REGISTRY_AUTH_FILE" "value" "/registry-credentials/.dockerconfigjson") }}
{{- end }}
{{- if .Values.registryCAConfigMap }}
{{- $own = append $own (dict "name" "PODUSHER_REGISTRY_CA_FILE" "value" "/registry-ca/ca.crt") }}
{{- end }}
{{- range $own }}
{{- if not (hasKey $given .name) }}
- {{ toJson . }}
{{- end }}
{{- end }}
{{- range $name, $value := $given }}
{{- if kindIs "map" $value }}
- {{ toJson (dict "name" $name "valueFrom" $value.valueFrom) }}
{{- else if not (kindIs "invalid" $value) }}
- {{ toJson (dict "name" $name "value" (kindIs "string" $value | ternary $value (toJson $value))) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "podusher.volumes" -}}
{{- with .Values.certificateSecret }}
- {name: certificate, secret: {secretName: {{ quote . }} }}
{{- end }}
{{- with .Values.registrySecret }}
- {name: registry-credentials, secret: {secretName: {{ quote . }} }}
{{- end }}
{{- with .Values.registryCAConfigMap }}
- {name: registry-ca, configMap: {name: {{ quote . }} }}
{{- end }}
{{- range .Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "podusher.volumeMounts" -}}
{{- if .Values.certificateSecret }}
- {name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
{{- end }}
{{- if .Values.registrySecret }}
- {name: registry-credentials, mountPath: /registry-credentials, readOnly: true}
{{- end }}
{{- if .Values.registryCAConfigMap }}
- {name: registry-ca, mountPath: /registry-ca, readOnly: true}
{{- end }}
{{- range .Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- /* Takes the root and an object's own labels, which win, since selectors rest on them. */ -}}
{{- define "podusher.labelsWith" -}}
{{- $root := first . }}
{{- $version := dict "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- mergeOverwrite $version ($root.Values.commonLabels | default dict) (last . | default dict) | toJson }}
{{- end }}

{{- define "podusher.labels" -}}
{{ include "podusher.labelsWith" (list . (dict "app.kubernetes.io/name" "podusher")) }}
{{- end }}

{{- define "podusher.podLabels" -}}
{{ include "podusher.labelsWith" (list . (merge (dict "app.kubernetes.io/name" "podusher") (.Values.podLabels | default dict))) }}
{{- end }}

{{- /* What the replicas' Pods share with that of the uninstall. */ -}}
{{- define "podusher.podSettings" -}}
{{- if .Values.hostNetwork }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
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
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}
