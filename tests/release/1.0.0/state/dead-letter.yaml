source:
  type: file
  format: json
  table: shop.log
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
  dead-letter: ${DEAD_LETTER}
