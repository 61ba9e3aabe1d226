source:
  type: kafka
  format: debezium-json
  topics: [pg.public.orders]
  properties.bootstrap.servers: broker:9092
  startup-mode: timestamp
  startup-timestamp: 2026-01-31T08:00:00Z
  transaction-topic: pg.transaction
  transaction-timeout: 1min

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://fe1:9030
  load-url: fe1:8030
  username: etl
  sink.transaction.multi-table.enabled: true

pipeline:
  name: every-option
