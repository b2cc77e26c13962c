{{- /* `make generate` copies both files from config/monitoring. */ -}}
{{- range $file, $isOn := dict "service-monitor" .Values.serviceMonitor "alerts" .Values.alerts }}
{{- if $isOn }}
{{- $object := $.Files.Get (printf "files/%s.yaml" $file) | fromYaml }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- $labels := include "podusher.labelsWith" (list $ ($.Values.monitoringLabels | default $object.metadata.labels)) }}
{{- $_ := set $object.metadata "labels" (fromJson $labels) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
