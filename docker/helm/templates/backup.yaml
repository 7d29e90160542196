{{- define "duewheel.backupLabels" -}}
{{ include "duewheel.labels" . }}
app.kubernetes.io/component: backup
{{- end -}}

{{- define "duewheel.backupPod" -}}
{{- $backup := .Values.backup -}}
labels: {{- include "duewheel.backupLabels" . | nindent 2 }}
container:
  name: backup
  args: [backup, /backup/{{ .Values.kafka.namespace }}, --follow, --keep={{ $backup.keep }}, --port=7420]
  livenessProbe:
    httpGet: { path: /healthz, port: http }
    timeoutSeconds: 10
    failureThreshold: 6
  readinessProbe:
    httpGet: { path: /readyz, port: http }
    timeoutSeconds: 10
  volumeMounts:
    - { name: backup, mountPath: /backup }
spec:
  volumes:
    - name: backup
      persistentVolumeClaim:
        claimName: {{ $backup.storage.existingClaim | default (printf "%s-backup" (include "duewheel.name" .)) | quote }}
{{- end -}}

{{- $backup := .Values.backup -}}
{{- if $backup.enabled -}}
{{- $labels := include "duewheel.backupLabels" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "duewheel.name" . }}-backup
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: 1
  # Two backups must never write to one directory.
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    {{- include "duewheel.pod" (dict "root" . "settings" $backup "own" (include "duewheel.backupPod" .) "usesKafka" true) | nindent 4 }}
{{- if not $backup.storage.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "duewheel.name" . }}-backup
  labels: {{- $labels | nindent 4 }}
  annotations: { helm.sh/resource-policy: keep }
spec: {{- include "duewheel.claim" $backup.storage | nindent 2 }}
{{- end }}
{{- end }}
