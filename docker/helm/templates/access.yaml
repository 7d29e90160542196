apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "duewheel.name" . }}-access
  labels: {{- include "duewheel.labels" . | nindent 4 }}
data:
  access.yaml: | {{- toYaml .Values.access | nindent 4 }}
