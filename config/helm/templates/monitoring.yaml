{{- /* `make generate` copies both files from config/monitoring. */ -}}
{{- range $file, $isOn := dict "service-monitor" .Values.serviceMonitor "alerts" .Values.alerts }}
{{- if $isOn }}
{{- $object := $.Files.Get (printf "files/%s.yaml" $file) | fromYaml }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- with $.Values.monitoringLabels }}
{{- $_ := set $object.metadata "labels" . }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
