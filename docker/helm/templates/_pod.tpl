{{/*
A pod template. It takes a dict of:
  root       the chart's context
  settings   the values of the servers, the backup or one worker
  own        YAML with the labels, spec and container fields that only this kind of pod has
  usesKafka  whether it gets Kafka's address and secrets
*/}}
{{- define "duewheel.pod" -}}
{{- range .settings.args -}}
  {{- with regexFind "^--(token|read-token|server-token|webhook-secret)\\b" . -}}
    {{- $variable := trimPrefix "--" . | upper | replace "-" "_" -}}
    {{- fail (printf "anyone who can see a pod can see its args: in place of %s, give DUEWHEEL_%s in env, from a Secret" . $variable) -}}
  {{- end -}}
{{- end -}}
{{- $own := fromYaml .own -}}
{{- with $own.Error }}{{ fail . }}{{ end -}}
{{- $shared := include "duewheel.sharedPod" . | fromYaml -}}
{{- with $shared.Error }}{{ fail . }}{{ end -}}
{{- $container := mergeOverwrite dict $shared.container $own.container -}}
{{- range $list := list "args" "env" "envFrom" "volumeMounts" -}}
  {{- $items := list -}}
  {{- range list $shared.container $own.container $.settings -}}
    {{- $items = concat $items (get . $list | default list) -}}
  {{- end -}}
  {{- if $items }}{{ $_ := set $container $list $items }}{{ end -}}
{{- end -}}
{{- $volumes := concat $shared.spec.volumes ($own.spec.volumes | default list) (.settings.volumes | default list) -}}
{{- $spec := mergeOverwrite dict $shared.spec $own.spec (.settings.podSpec | default dict) -}}
metadata:
  labels: {{- merge dict $own.labels (.settings.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .settings.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- mergeOverwrite $spec (dict "containers" (list $container) "volumes" $volumes) | toYaml | nindent 2 }}
{{- end -}}

{{- define "duewheel.sharedPod" -}}
{{- $values := .root.Values -}}
{{- $kafka := $values.kafka -}}
{{- if not (or $kafka.brokers $kafka.secret) }}{{ fail "set kafka.brokers, or kafka.secret" }}{{ end -}}
container:
  image: {{ .settings.image | default $values.image | required "set image to the one that you built from docker/Dockerfile" | quote }}
  env:
    # Every address, in a cluster of either IP family.
    - { name: DUEWHEEL_HOST, value: '::' }
    - { name: DUEWHEEL_ACCESS, value: /etc/duewheel/access/access.yaml }
    - { name: DUEWHEEL_NAMESPACE, value: {{ quote $kafka.namespace }} }
    {{- if .usesKafka }}
    {{- with $kafka.brokers }}
    - { name: DUEWHEEL_BROKERS, value: {{ quote . }} }
    {{- end }}
    {{- if $kafka.secret }}
    - { name: DUEWHEEL_KAFKA_CONFIG, value: /etc/duewheel/kafka/client.properties }
    {{- end }}
    {{- range $kafka.env }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
  ports:
    - { name: http, containerPort: 7420 }
  resources: {{ toJson .settings.resources }}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: { drop: [ALL] }
  volumeMounts:
    - { name: tmp, mountPath: /tmp }
    # A whole directory, since a file mounted by subPath is never updated.
    - { name: access, mountPath: /etc/duewheel/access, readOnly: true }
    {{- if and .usesKafka $kafka.secret }}
    - { name: kafka, mountPath: /etc/duewheel/kafka, readOnly: true }
    {{- end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  {{- with $values.imagePullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  volumes:
    - { name: tmp, emptyDir: {} }
    - { name: access, configMap: { name: {{ include "duewheel.name" .root }}-access } }
    {{- if and .usesKafka $kafka.secret }}
    - { name: kafka, secret: { secretName: {{ quote $kafka.secret }} } }
    {{- end }}
{{- end -}}

{{/* The spec of a claim, from `storage` in the values. */}}
{{- define "duewheel.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: { storage: {{ quote .size }} }
{{- end -}}
