# Required: the image that you built from docker/Dockerfile, with its tag.
image: ''
imagePullSecrets: []

# Required: brokers, or a secret whose properties have bootstrap.servers.
kafka:
  brokers: ''
  # A Secret with client.properties, and any files that it names. It is mounted at /etc/duewheel/kafka.
  secret: ''
  # The prefix of every topic and group.
  namespace: duewheel
  # For each container that connects to Kafka: DUEWHEEL_SCHEMA_REGISTRY, or what the properties read as ${env:NAME}.
  env: []

# The access file. It has only the hashes of tokens, and a change needs no restart. As it stands, it lets nobody in.
access:
  tokens: []

# A Secret whose key "token" has a token with the role monitor, for Prometheus and KEDA.
monitorTokenSecret: ''

# A Secret with tls.crt, tls.key and ca.crt, with which the servers speak HTTPS. For the release "duewheel" in the
# namespace "jobs", the certificate must name duewheel.jobs.svc and *.duewheel-servers.jobs.svc.
# KEDA's operator must trust ca.crt. The metrics of workers and of the backup stay on HTTP.
tlsSecret: ''

# The servers, the backup and each worker also take:
#   args                       more arguments, such as --retention=30d
#   env, envFrom               as in a container; secrets belong here, by secretKeyRef
#   volumes, volumeMounts      beside the chart's own
#   podLabels, podAnnotations
#   podSpec                    merged over the pod's spec: nodeSelector, tolerations, serviceAccountName and so on

servers:
  replicas: 3
  resources:
    requests: { cpu: '1', memory: 2Gi }
  # Kubernetes does not let an upgrade change this.
  storage: { size: 50Gi, className: '' }

backup:
  enabled: true
  # How far back a restore can go.
  keep: 7d
  resources:
    requests: { cpu: 250m, memory: 512Mi }
  # Choose a class whose disks do not share Kafka's fate. The claim outlives the release.
  storage: { size: 100Gi, className: '', existingClaim: '' }

# A Deployment for each name, with workerDefaults for whatever it leaves out.
#   mail:
#     handlersConfigMap: mail-handlers
#     args: [/handlers/handlers.mjs]
#     autoscaling: { types: [email] }
workers: {}

workerDefaults:
  # An image built on duewheel's, with your handlers. By default it is duewheel's own.
  image: ''
  # A ConfigMap that is mounted at /handlers, for handlers with no dependencies.
  handlersConfigMap: ''
  # A Secret whose key "token" has a token with the role work. With it, the worker uses HTTP, and gets no Kafka secret.
  tokenSecret: ''
  # Ignored with autoscaling.
  replicas: 2
  # Attempts at once, for each type.
  concurrency: 100
  # How long running jobs may finish when a pod is stopped, as it also is by scaling in.
  drainSeconds: 25
  resources:
    requests: { cpu: 250m, memory: 512Mi }
  # This needs KEDA.
  autoscaling:
    # The job types whose demand counts. With none, there is no autoscaling.
    types: []
    minReplicas: 1
    maxReplicas: 10
    # Longer than a new pod takes to start, on a new node if need be.
    lookAhead: 5m
    # A worker is started for every so many runs that come due within lookAhead.
    # By default it is 60 times the concurrency, which is a minute's work if a job takes a second.
    # comingPerWorker: 6000

# This needs the Prometheus operator.
monitoring:
  enabled: false
  # The rules cover every duewheel that Prometheus scrapes, so one release is enough to bring them.
  alerts: true
  # Those by which your Prometheus selects its PodMonitors and PrometheusRules.
  labels: {}
