# Runs one starsink that loads Debezium's topics. Build the image from the repository's Dockerfile, and put its name
# below. Then edit the pipeline file and the password, and run:  kubectl apply -f starsink.yaml

apiVersion: v1
kind: Secret
metadata:
  name: starsink
stringData:
  password: change-me
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: starsink
data:
  pipeline.yaml: |
    source:
      type: kafka
      format: debezium-json
      topics: [pg.public.orders]
      properties.bootstrap.servers: kafka:9092

    sink:
      type: starrocks
      jdbc-url: jdbc:mysql://starrocks-fe:9030
      load-url: starrocks-fe:8030
      username: root
      password-file: /etc/starsink/secret/password   # unlike a variable, the file follows a change of the Secret
      sink.semantic: exactly-once
      sink.transaction.multi-table.enabled: true
      sink.transaction.multi-table.buffer-size: 128mb
      sink.spill-directory: /var/lib/starsink

    route:
      - source-table: public.\.*
        sink-table: shop.<>
        replace-symbol: <>

    pipeline:
      name: shop-kafka
      local-time-zone: UTC
      parallelism: 1
      max-line-size: 16mb
      dead-letter: /var/lib/starsink/dead-letters.ndjson
      shutdown.timeout: 30s
      metrics.listen: 0.0.0.0:9464
      log.format: json
---
# Holds the dead letters, which must outlast the pod, and the source transactions that spill from the buffer.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: starsink
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: starsink
spec:
  # The volume serves one node at a time, so the old pod ends before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: starsink
  template:
    metadata:
      labels:
        app.kubernetes.io/name: starsink
    spec:
      terminationGracePeriodSeconds: 45   # keep this longer than pipeline.shutdown.timeout
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: starsink
          image: starsink:1.1.0
          args: [run, /etc/starsink/config/pipeline.yaml]
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: monitor, containerPort: 9464}
          # A restart does not mend StarRocks or a parked table, so only readiness depends on them.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          # The bound is 2 x buffer-size x parallelism + 48 MB + 6 x max-line-size, which is 400 MB here. The rest is
          # for the Kafka records that wait to be read. Raise both figures when you raise one of those options.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/starsink/config, readOnly: true}
            - {name: secret, mountPath: /etc/starsink/secret, readOnly: true}
            - {name: data, mountPath: /var/lib/starsink}
            - {name: tmp, mountPath: /var/tmp}
      volumes:
        - {name: config, configMap: {name: starsink}}
        - {name: secret, secret: {secretName: starsink}}
        - {name: data, persistentVolumeClaim: {claimName: starsink}}
        - {name: tmp, emptyDir: {}}
---
# For Prometheus. It lists the pod even while that is not ready, which is when the metrics matter most.
apiVersion: v1
kind: Service
metadata:
  name: starsink
  labels:
    app.kubernetes.io/name: starsink
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: starsink
  ports:
    - {name: monitor, port: 9464, targetPort: monitor}
