source:
  type: kafka
  format: canal-json
  topic-pattern: shop\..*
  properties.bootstrap.servers: broker:9092

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://fe1:9030
  load-url: fe1:8030
  username: etl
  sink.transaction.multi-table.enabled: true

pipeline:
  name: every-option
