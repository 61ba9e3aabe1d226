# Loads Debezium's topics. To scale out, start more processes with this same file.
# docs/pipeline-file.md lists every option.

source:
  type: kafka
  format: debezium-json
  topics: [pg.public.orders, pg.public.items]   # or set topic-pattern to a regular expression
  properties.bootstrap.servers: 127.0.0.1:9092  # starsink passes properties.* to librdkafka
  # properties.security.protocol: SASL_SSL
  # properties.sasl.mechanism: SCRAM-SHA-512
  # properties.sasl.username: starsink
  # properties.sasl.password: ${KAFKA_PASSWORD}
  # transaction-topic: pg.transaction           # commits a transaction that spans several topics atomically

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # read from the environment; password-file is an alternative
  sink.transaction.multi-table.enabled: true   # needs StarRocks 4.0, and one target database
  sink.semantic: exactly-once                  # needs StarRocks 4.0.7

route:
  - source-table: public.\.*
    sink-table: shop.<>
    replace-symbol: <>

pipeline:
  name: shop-kafka        # identifies the job; the consumer group is starsink-shop-kafka
  local-time-zone: UTC
  metrics.listen: 127.0.0.1:8471   # serves /healthz, /readyz and /metrics
  log.format: json
