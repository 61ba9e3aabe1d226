# Loads CSV rows from a pipe into one table.
#   starsink run stdin.yaml < orders.csv
# docs/pipeline-file.md lists every option.

source:
  type: stdin
  format: csv
  table: shop.orders      # csv and json rows name no table
  # date-order: dmy       # for dates such as 03/04/2026

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030   # the SQL port; separate several FEs with commas
  load-url: 127.0.0.1:8030                # the HTTP port; separate several FEs with semicolons
  username: root
  password: ${STARROCKS_PASSWORD:-}       # from the environment; or use password-file
  # table.create.properties.replication_num: 1 # for a cluster of fewer than three BEs

tables:
  - name: shop.orders
    primary-key: [id]     # with a key, a missing table is created from the rows
