# Loads a PostgreSQL change stream from a file, so that no reader sees half a source transaction.
#   starsink check file.yaml && starsink run file.yaml
# docs/pipeline-file.md lists every option.

source:
  type: file
  format: wal2json        # events | json | csv | wal2json | debezium-json | canal-json | maxwell-json
  path: changes.ndjson    # a path or glob, relative to this file; --input replaces it
  tables: public.\.*      # a bare . is a dot, and \. is any character
  # follow: true          # keep reading as the file grows

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # from the environment; or use password-file
  sink.transaction.multi-table.enabled: true   # needs StarRocks 4.0, and one target database
  sink.semantic: exactly-once                  # needs 4.0.7; a restart resumes by itself
  # table.create.properties.replication_num: 1 # for a cluster of fewer than three BEs

route:
  - source-table: public.\.*
    sink-table: bank.<>
    replace-symbol: <>

# tables:
#   - name: bank.customers
#     exclude-columns: [card_number]

pipeline:
  name: bank              # the job's identity across restarts
  local-time-zone: UTC    # instants are converted to this zone
  # dead-letter: bad.ndjson   # set bad source transactions aside, instead of stopping
