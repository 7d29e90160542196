# Push the image to your registry, and name it below. Kafka's address and credentials come from a secret:
#   kubectl create secret generic duewheel-kafka --from-file=client.properties
#   kubectl create secret generic duewheel-tokens --from-literal=token=… --from-literal=read-token=…
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: duewheel-server
spec:
  serviceName: duewheel-server
  replicas: 3
  podManagementPolicy: Parallel
  # Time for a restarted server to warm its standbys before the next one goes.
  minReadySeconds: 30
  selector:
    matchLabels: { app: duewheel-server }
  template:
    metadata:
      labels: { app: duewheel-server }
    spec:
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, fsGroup: 1000, seccompProfile: { type: RuntimeDefault } }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: duewheel-server }
      containers:
        - name: server
          image: duewheel
          args: [server, --kafka-config, /etc/kafka/client.properties, --advertise, 'http://$(POD_IP):7420']
          env:
            - name: DUEWHEEL_TOKEN
              valueFrom:
                secretKeyRef: { name: duewheel-tokens, key: token }
            - name: DUEWHEEL_READ_TOKEN
              valueFrom:
                secretKeyRef: { name: duewheel-tokens, key: read-token }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: http, containerPort: 7420 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: '1', memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: kafka, mountPath: /etc/kafka, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: kafka
          secret: { secretName: duewheel-kafka }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: duewheel-server
spec:
  selector: { app: duewheel-server }
  ports:
    - { name: http, port: 7420 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: duewheel-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: duewheel-server }
