source:
  type: kafka
  format: maxwell-json
  properties.bootstrap.servers: broker:9092
  topic: orders
  scan.startup.mode: timestamp
  scan.startup.timestamp-millis: 1769846400000
  name: Orders

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://fe1:9030
  load-url: fe1:8030
  username: etl
  sink.transaction.multi-table.enabled: true
  database-name: shop
  name: StarRocks
  connector: starrocks
  sink.socket.timeout-ms: 30000
  sink.wait-for-continue.timeout-ms: 30000
  sink.scan-frequency.ms: 50
  sink.io.thread-count: 2
  sink.at-least-once.use-transaction-stream-load: true
  sink.metric.histogram-window-size: 100
  sink.unicode-char.max-bytes: 3
  sink.version: V2
  sink.buffer-flush.max-rows: 500000
  sink.buffer-flush.enqueue-timeout-ms: 600000
  sink.chunk-limit: 3221225472
  sink.max-retries: 3
  sink.retry.interval-ms: 10000
  sink.publish-timeout.ms: 10000
  sink.ignore.update-before: true
  sink.exactly-once.enable-label-gen: true
  sink.exactly-once.enable-abort-lingering-txn: true
  sink.exactly-once.check-num-lingering-txn: -1
  sink.wrap-json-as-array: true
  sink.parallelism: 2
  sink.use.new-sink-api: false

pipeline:
  name: every-option
  execution.runtime-mode: STREAMING
  schema-operator.rpc-timeout: 3min
  operator.uid.prefix: orders
  schema.operator.uid: schema
  sink.partitioning.strategy: PRIMARY_KEY
  transform.decimal.precision.mode: UP_TO_19
