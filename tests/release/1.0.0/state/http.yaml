source:
  type: http
  format: json
  table: shop.log
  listen: 127.0.0.1:0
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
