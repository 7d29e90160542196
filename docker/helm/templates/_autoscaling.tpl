{{/*
KEDA's objects for one worker. Each trigger asks for its value divided by its target, and the highest number wins.
That suits a worker with several types, since its concurrency is for each type.
*/}}
{{- define "duewheel.autoscaling" -}}
{{- $scaling := .worker.autoscaling -}}
{{- if gt (len .name) 54 -}}
{{- fail (printf "the name %s is over 54 characters, which KEDA refuses: shorten the worker's or the release's name" .name) -}}
{{- end -}}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) -}}
{{- fail (printf "%s has minReplicas above maxReplicas" .name) -}}
{{- end -}}
{{- $present := dict "within" "0s" "field" "total" "target" .worker.concurrency -}}
{{- $ahead := dict "within" $scaling.lookAhead "field" "coming" "target" ($scaling.comingPerWorker | default (mul 60 .worker.concurrency)) -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .name }}
  labels: {{- .labels | nindent 4 }}
spec:
  scaleTargetRef: { name: {{ .name }} }
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    {{- range $type := $scaling.types }}
    {{- range list $present $ahead }}
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: {{ include "duewheel.url" $.root }}/types/{{ $type }}/demand?within={{ .within }}
        valueLocation: {{ .field }}
        targetValue: {{ int .target | quote }}
        authMode: bearer
      authenticationRef: { name: {{ $.name }} }
    {{- end }}
    {{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ .name }}
  labels: {{- .labels | nindent 4 }}
spec:
  secretTargetRef:
    - { parameter: token, name: {{ include "duewheel.monitorTokenSecret" .root }}, key: token }
{{- end -}}
