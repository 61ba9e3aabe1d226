source:
  type: kafka
  format: debezium-json
  topics: [pg.public.log]
  transaction-topic: pg.transaction
  properties.bootstrap.servers: ${BROKERS}
  properties.fetch.wait.max.ms: 50
sink:
  type: starrocks
  jdbc-url: ${JDBC_URL}
  load-url: ${LOAD_URL}
  username: root
  sink.database: shop
  sink.semantic: exactly-once
  sink.transaction.multi-table.enabled: true
  sink.buffer-flush.interval-ms: 50
pipeline:
  name: job
route:
  - {source-table: 'public.\.*', sink-table: shop.<>, replace-symbol: <>}
