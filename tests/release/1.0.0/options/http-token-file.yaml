source:
  type: http
  auth-token-file: secret.txt
  allow-unauthenticated: false

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://fe1:9030
  load-url: fe1:8030
  username: etl
  sink.transaction.multi-table.enabled: true
