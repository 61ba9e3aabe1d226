# Accepts rows over HTTP. Each request is one source transaction, and starsink replies 200 once its rows are visible.
#   curl --data-binary '{"table":"shop.orders","row":{"id":1,"total":9.5}}' http://127.0.0.1:8470/v1/events
# docs/pipeline-file.md lists every option.

source:
  type: http
  format: events          # this format has no column types, so create the tables first
  listen: ${STARSINK_LISTEN:-127.0.0.1:8470}
  auth-token: ${STARSINK_TOKEN:-}   # required unless the listen address is loopback
  # tls.cert-file: server.pem
  # tls.key-file: server.key

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # read from the environment; password-file is an alternative
  sink.database: shop
  sink.transaction.multi-table.enabled: true   # required by the HTTP source
  sink.semantic: exactly-once                  # clients can resend safely with Starsink-Partition and Starsink-Position
  sink.buffer-flush.interval-ms: 200           # a request waits up to this long for a flush, and then for the commit

pipeline:
  name: shop-http         # identifies the job across restarts
