# Loads Debezium's topics. To scale out, start more processes with this same file.
# docs/pipeline-file.md lists every option.

source:
  type: kafka
  format: debezium-json
  topics: [pg.public.orders, pg.public.items]   # or topic-pattern, a plain regular expression
  properties.bootstrap.servers: 127.0.0.1:9092  # properties.* go to librdkafka
  # properties.security.protocol: SASL_SSL
  # properties.sasl.mechanism: SCRAM-SHA-512
  # properties.sasl.username: starsink
  # properties.sasl.password: ${KAFKA_PASSWORD}
  # transaction-topic: pg.transaction           # makes a transaction over several topics visible at once

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # from the environment; or use password-file
  sink.transaction.multi-table.enabled: true   # needs StarRocks 4.0, and one target database
  sink.semantic: exactly-once                  # needs 4.0.7

route:
  - source-table: public.\.*
    sink-table: shop.<>
    replace-symbol: <>

pipeline:
  name: shop-kafka        # the job's identity, from which the group id is made
  local-time-zone: UTC
  metrics.listen: 127.0.0.1:8471   # /healthz, /readyz and /metrics
  log.format: json
