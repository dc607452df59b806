{{/* Short enough to take "-replicas" and remain a DNS label. */}}
{{- define "meshplan.name" -}}
{{ contains "meshplan" .Release.Name | ternary .Release.Name (print .Release.Name "-meshplan") | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "meshplan.selector" -}}
app.kubernetes.io/name: meshplan
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "meshplan.labels" -}}
{{ include "meshplan.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
