{{- define "duewheel.serverLabels" -}}
{{ include "duewheel.labels" . }}
app.kubernetes.io/component: server
{{- end -}}

{{- define "duewheel.serverPod" -}}
{{- $tls := .Values.tlsSecret -}}
{{- $scheme := empty $tls | ternary "HTTP" "HTTPS" -}}
labels: {{- include "duewheel.serverLabels" . | nindent 2 }}
container:
  name: server
  args: [server]
  env:
    - { name: DUEWHEEL_DATA_DIR, value: /data }
    # Kubernetes copies this label from the node, from 1.35 on. Without it the variable is empty, which means no zone.
    - name: DUEWHEEL_ZONE
      valueFrom: { fieldRef: { fieldPath: "metadata.labels['topology.kubernetes.io/zone']" } }
    {{- if $tls }}
    # A certificate cannot know a pod's address in advance, so the servers call each other by name.
    - name: POD_NAME
      valueFrom: { fieldRef: { fieldPath: metadata.name } }
    - name: DUEWHEEL_ADVERTISE
      value: https://$(POD_NAME).{{ include "duewheel.name" . }}-servers.{{ .Release.Namespace }}.svc:7420
    - { name: DUEWHEEL_TLS_CERT, value: /etc/duewheel/tls/tls.crt }
    - { name: DUEWHEEL_TLS_KEY, value: /etc/duewheel/tls/tls.key }
    - { name: NODE_EXTRA_CA_CERTS, value: /etc/duewheel/tls/ca.crt }
    {{- else }}
    - name: DUEWHEEL_ADVERTISE
      valueFrom: { fieldRef: { fieldPath: status.podIP } }
    {{- end }}
  livenessProbe:
    httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
    timeoutSeconds: 5
    failureThreshold: 6
  # This is what makes a rollout, and the disruption budget, wait for warm standbys.
  readinessProbe:
    httpGet: { path: '/readyz?rollout=true', port: http, scheme: {{ $scheme }} }
    periodSeconds: 2
    timeoutSeconds: 2
    # One server's restore of a shard that it has taken over should not take it out of the Service at once.
    failureThreshold: 5
  # The Service goes on sending requests for a moment after the pod is told to stop.
  lifecycle:
    preStop: { exec: { command: [sleep, '5'] } }
  volumeMounts:
    - { name: data, mountPath: /data }
    {{- if $tls }}
    - { name: tls, mountPath: /etc/duewheel/tls, readOnly: true }
    {{- end }}
spec:
  topologySpreadConstraints:
    {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "duewheel.serverLabels" $ | nindent 10 }}
    {{- end }}
  {{- if $tls }}
  volumes:
    - { name: tls, secret: { secretName: {{ quote $tls }} } }
  {{- end }}
{{- end -}}

{{- $name := include "duewheel.name" . -}}
{{- $labels := include "duewheel.serverLabels" . -}}
{{- $servers := .Values.servers -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-server
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ $name }}-servers
  replicas: {{ $servers.replicas }}
  # Servers start together. An update still replaces them one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    {{- include "duewheel.pod" (dict "root" . "settings" $servers "own" (include "duewheel.serverPod" .) "usesKafka" true) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: {{- include "duewheel.claim" $servers.storage | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - { name: {{ empty .Values.tlsSecret | ternary "http" "https" }}, port: 7420, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-servers
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  # A server owns shards before it is ready, so the others must be able to find it.
  publishNotReadyAddresses: true
  selector: {{- $labels | nindent 4 }}
  ports:
    - { name: {{ empty .Values.tlsSecret | ternary "http" "https" }}, port: 7420, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-server
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
