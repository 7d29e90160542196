# Handlers with no dependencies can come from a config map. Otherwise build an image of your own on top of ours.
#   kubectl create configmap duewheel-handlers --from-file=handlers.mjs
apiVersion: apps/v1
kind: Deployment
metadata:
  name: duewheel-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: duewheel-worker }
  template:
    metadata:
      labels: { app: duewheel-worker }
    spec:
      enableServiceLinks: false
      # Longer than --drain-timeout, so that unfinished jobs are handed back.
      terminationGracePeriodSeconds: 35
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: worker
          image: duewheel
          args: [worker, --kafka-config, /etc/kafka/client.properties, --port, '7420', /handlers/handlers.mjs]
          env:
            # A worker's port has nothing to change, so the read-only token will do.
            - name: DUEWHEEL_TOKEN
              valueFrom:
                secretKeyRef: { name: duewheel-tokens, key: read-token }
          ports:
            - { name: http, containerPort: 7420 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            # A handler that blocks the event loop delays the answer too.
            timeoutSeconds: 30
            periodSeconds: 30
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kafka, mountPath: /etc/kafka, readOnly: true }
            - { name: handlers, mountPath: /handlers, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: {}
        - name: kafka
          secret: { secretName: duewheel-kafka }
        - name: handlers
          configMap: { name: duewheel-handlers }
