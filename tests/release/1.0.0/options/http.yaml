source:
  type: http
  listen: 127.0.0.1:8470
  auth-token: a-long-enough-token
  tls.cert-file: server.pem
  tls.key-file: server.key
  max-body-size: 8mb
  request-timeout: 10s
  idle-timeout: 2min
  reply-timeout: 20s
  max-connections: 100
  max-partitions: 50

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://fe1:9030
  load-url: fe1:8030
  username: etl
  sink.transaction.multi-table.enabled: true
  password-file: secret.txt
