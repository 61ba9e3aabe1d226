# Loads CSV rows from a pipe into one table.
#   starsink run stdin.yaml < orders.csv
# docs/pipeline-file.md lists every option.

source:
  type: stdin
  format: csv
  table: shop.orders      # required, because csv and json rows do not name their table
  # date-order: dmy       # how to read ambiguous dates such as 03/04/2026

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # read from the environment; password-file is an alternative
  # table.create.properties.replication_num: 1 # set this if the cluster has fewer than three BEs

tables:
  - name: shop.orders
    primary-key: [id]     # lets starsink create the table if it is missing, with inferred types
