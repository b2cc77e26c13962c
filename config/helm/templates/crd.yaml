{{- if .Values.installCRD }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "podusher.labelsWith" (list $ $crd.metadata.labels) | fromJson) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
