# Loads a PostgreSQL change stream from a file, so that no reader sees half a source transaction.
#   starsink check file.yaml && starsink run file.yaml
# docs/pipeline-file.md lists every option.

source:
  type: file
  format: wal2json        # events | json | csv | wal2json | debezium-json | canal-json | maxwell-json
  path: changes.ndjson    # a path or glob, relative to this file; --input replaces it
  tables: public.\.*      # the source tables to load; a bare . matches a dot, and \. matches any character
  # follow: true          # keep reading as the file grows

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # read from the environment; password-file is an alternative
  sink.transaction.multi-table.enabled: true   # needs StarRocks 4.0, and one target database
  sink.semantic: exactly-once                  # needs StarRocks 4.0.7; a restart resumes from the stored position
  # table.create.properties.replication_num: 1 # set this if the cluster has fewer than three BEs

route:
  - source-table: public.\.*
    sink-table: bank.<>
    replace-symbol: <>

# tables:
#   - name: bank.customers
#     exclude-columns: [card_number]

pipeline:
  name: bank              # identifies the job across restarts
  local-time-zone: UTC    # timestamps that have a time zone are converted to this one
  # dead-letter: bad.ndjson   # write source transactions with a bad row to this file, instead of stopping
