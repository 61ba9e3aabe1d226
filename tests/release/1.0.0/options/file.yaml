source:
  type: file
  format: csv
  table: shop.orders
  transactions: per-row
  tables: shop.\.*
  tables.exclude: shop.audit
  csv.delimiter: ";"
  csv.null: NA
  csv.header: true
  date-order: dmy
  decimal-separator: ","
  invalid-dates: clamp
  debezium.unavailable-value-placeholder: __unavailable
  maxwell.missing-columns: unchanged
  path: [orders.csv]
  follow: true
  removed-partitions.retention: 2d

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://fe1:9030,fe2:9030?useSSL=true
  load-url: fe1:8030;fe2:8030
  username: etl
  password: ${STARSINK_UNSET_VARIABLE:-secret}
  sink.host-rewrite.be1: 127.0.0.1
  sink.proxy: http://proxy:3128
  sink.tls.ca-file: server.pem
  sink.tls.verify: true
  sink.transaction.multi-table.enabled: true
  sink.semantic: exactly-once
  sink.database: shop
  sink.transaction.multi-table.buffer-size: 64mb
  sink.buffer-flush.max-bytes: 1gb
  sink.buffer-flush.interval-ms: 250
  sink.spill-directory: .
  sink.label-prefix: etl_1
  sink.properties.strict_mode: true
  sink.compression: zstd
  sink.max-requests-in-flight: 16
  sink.validate-rows: true
  sink.sanitize-error-log: true
  sink.assume-server-version: 4.0.7
  sink.connect.timeout-ms: 2000ms
  sink.request.timeout: 60s
  sink.transaction.timeout: 3min
  sink.retry.timeout: 1h
  table.schema-change.timeout: 10min
  sink.ddl.enabled: true
  table.create.num-buckets: 8
  table.create.properties.replication_num: 1
  include.schema.changes: [create.table, add.column, alter.column.type, rename.column, drop.column, truncate.table,
                           drop.table, alter.table.comment, all, column, table, create, add, rename, alter, drop]
  exclude.schema.changes: [drop.table]

pipeline:
  name: every-option
  parallelism: 2
  local-time-zone: Europe/Berlin
  schema.change.behavior: evolve
  route-mode: FIRST_MATCH
  dead-letter: bad.ndjson
  log.format: json
  log.level: warning
  metrics.listen: 127.0.0.1:8471
  shutdown.timeout: 10s
  max-line-size: 512kb
  max-nesting: 64
  max-tables: 100

route:
  - source-table: legacy.\.*
    sink-table: shop.old_<>
    replace-symbol: <>
    description: Tables of the former shop

tables:
  - name: shop.orders
    primary-key: [id]
    deletes: ignore
    source-types.created: epoch-millis
    renamed-columns.amount: total
    exclude-columns: [card_number]
    partial-update: true
    merge-condition: version
  - name: shop.visits
    append-only: true
    include-columns: [page, created]
    partition-by: date_trunc('day', created)
    order-by: [page]
