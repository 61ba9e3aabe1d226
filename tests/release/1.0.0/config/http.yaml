# Takes rows over HTTP. One request is one source transaction, and the reply is 200 once it is visible.
#   curl --data-binary '{"table":"shop.orders","row":{"id":1,"total":9.5}}' http://127.0.0.1:8470/v1/events
# docs/pipeline-file.md lists every option.

source:
  type: http
  format: events          # the tables must exist
  listen: ${STARSINK_LISTEN:-127.0.0.1:8470}
  auth-token: ${STARSINK_TOKEN:-}   # needed for any address but loopback
  # tls.cert-file: server.pem
  # tls.key-file: server.key

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # from the environment; or use password-file
  sink.database: shop
  sink.transaction.multi-table.enabled: true   # the HTTP source needs it
  sink.semantic: exactly-once                  # Starsink-Partition and Starsink-Position make resending safe
  sink.buffer-flush.interval-ms: 200           # a client waits up to this long, and then for the commit

pipeline:
  name: shop-http         # the job's identity across restarts
