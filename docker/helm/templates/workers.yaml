{{- define "duewheel.workerPod" -}}
{{- $worker := .worker -}}
{{- $needsCa := and $worker.tokenSecret .root.Values.tlsSecret -}}
labels: {{- .labels | nindent 2 }}
container:
  name: worker
  args: [worker, --port=7420, --concurrency={{ int $worker.concurrency }}, --drain-timeout={{ int $worker.drainSeconds }}s]
  env:
    {{- with $worker.tokenSecret }}
    - { name: DUEWHEEL_URL, value: {{ include "duewheel.url" $.root | quote }} }
    - name: DUEWHEEL_SERVER_TOKEN
      valueFrom: { secretKeyRef: { name: {{ quote . }}, key: token } }
    {{- end }}
    {{- if $needsCa }}
    - { name: NODE_EXTRA_CA_CERTS, value: /etc/duewheel/tls/ca.crt }
    {{- end }}
  # A handler that blocks the event loop delays these answers too.
  livenessProbe:
    httpGet: { path: /healthz, port: http }
    periodSeconds: 30
    timeoutSeconds: 30
  readinessProbe:
    httpGet: { path: /readyz, port: http }
    timeoutSeconds: 10
  volumeMounts:
    {{- if $worker.handlersConfigMap }}
    - { name: handlers, mountPath: /handlers, readOnly: true }
    {{- end }}
    {{- if $needsCa }}
    - { name: tls, mountPath: /etc/duewheel/tls, readOnly: true }
    {{- end }}
spec:
  # After the drain, the worker needs time to hand its unfinished jobs back.
  terminationGracePeriodSeconds: {{ add $worker.drainSeconds 10 }}
  volumes:
    {{- with $worker.handlersConfigMap }}
    - { name: handlers, configMap: { name: {{ quote . }} } }
    {{- end }}
    {{- if $needsCa }}
    # Without the servers' key.
    - name: tls
      secret: { secretName: {{ quote .root.Values.tlsSecret }}, items: [{ key: ca.crt, path: ca.crt }] }
    {{- end }}
{{- end -}}

{{- range $key, $given := .Values.workers }}
{{- $worker := mergeOverwrite (deepCopy $.Values.workerDefaults) $given }}
{{- if not (or $worker.args $worker.env $worker.envFrom) }}
{{- fail (printf "workers.%s needs args: a handlers file, or --type with --exec or --webhook" $key) }}
{{- end }}
{{- $name := printf "%s-worker-%s" (include "duewheel.name" $) $key }}
{{- $labels := printf "%s\napp.kubernetes.io/component: worker\nduewheel/worker: %q" (include "duewheel.labels" $) $key }}
{{- $own := include "duewheel.workerPod" (dict "root" $ "worker" $worker "labels" $labels) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- /* With autoscaling, a number here would undo KEDA's at each upgrade. */}}
  {{- if not $worker.autoscaling.types }}
  replicas: {{ $worker.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    {{- include "duewheel.pod" (dict "root" $ "settings" $worker "own" $own "usesKafka" (empty $worker.tokenSecret)) | nindent 4 }}
{{- if $worker.autoscaling.types }}
---
{{ include "duewheel.autoscaling" (dict "root" $ "worker" $worker "name" $name "labels" $labels) }}
{{- end }}
{{- end }}
