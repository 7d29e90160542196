{{- $monitoring := .Values.monitoring -}}
{{- if $monitoring.enabled -}}
{{- $name := include "duewheel.name" . -}}
{{- $labels := merge (include "duewheel.labels" . | fromYaml) $monitoring.labels | toYaml -}}
{{- /* Two monitors, since only the servers may speak HTTPS. */ -}}
{{- range $suffix, $components := dict "servers" (list "server") "workers-and-backup" (list "worker" "backup") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "duewheel.labels" $ | nindent 6 }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: {{ toJson $components }} }
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        credentials: { name: {{ include "duewheel.monitorTokenSecret" $ }}, key: token }
      {{- if and $.Values.tlsSecret (eq $suffix "servers") }}
      scheme: https
      tlsConfig:
        serverName: {{ include "duewheel.host" $ }}
        ca: { secret: { name: {{ quote $.Values.tlsSecret }}, key: ca.crt } }
      {{- end }}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- $rules := .Files.Get "alerts.yaml" | fromYaml }}
  groups: {{- required "the chart's alerts.yaml must be a link to, or a copy of, docker/monitoring/alerts.yaml" $rules.groups | toYaml | nindent 4 }}
{{- end }}
{{- end }}
