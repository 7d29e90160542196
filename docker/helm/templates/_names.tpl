{{/* The name of the servers' Service, and the start of every other name. */}}
{{- define "duewheel.name" -}}
{{- $name := contains "duewheel" .Release.Name | ternary .Release.Name (printf "%s-duewheel" .Release.Name) -}}
{{- if gt (len $name) 45 -}}
{{- fail (printf "the name %s is over 45 characters, so Kubernetes could not label its pods: shorten the release's name" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "duewheel.host" -}}
{{ include "duewheel.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "duewheel.url" -}}
{{ if .Values.tlsSecret }}https{{ else }}http{{ end }}://{{ include "duewheel.host" . }}:7420
{{- end -}}

{{/* Selectors use these and cannot be changed, so there is no version among them. */}}
{{- define "duewheel.labels" -}}
app.kubernetes.io/name: duewheel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "duewheel.monitorTokenSecret" -}}
{{ required "monitoring and autoscaling need monitorTokenSecret: a Secret whose key \"token\" has a token with the role monitor" .Values.monitorTokenSecret | quote }}
{{- end -}}
