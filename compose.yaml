# Not yet run on a Docker engine.
#   docker compose up sidecar        the HTTP source on 127.0.0.1:8470, with the token in $STARSINK_TOKEN
#   docker compose run --rm tests    the test suite against a real StarRocks
# Both share StarRocks' network, because its FE redirects loads to a BE on 127.0.0.1.

services:
  starrocks:
    image: starrocks/allin1-ubuntu:${STARROCKS_VERSION:-4.0-latest}
    ports:
      - 127.0.0.1:9030:9030
      - 127.0.0.1:8470:8470
    healthcheck:
      test: [CMD-SHELL, "mysql -h 127.0.0.1 -P 9030 -u root -e 'SHOW BACKENDS\\G' | grep -q 'Alive: true'"]
      interval: 5s
      retries: 60

  sidecar:
    build: .
    command: [run, /etc/starsink/pipeline.yaml]
    volumes:
      - ./config/http.yaml:/etc/starsink/pipeline.yaml:ro
    environment:
      STARSINK_LISTEN: 0.0.0.0:8470
      STARSINK_TOKEN: ${STARSINK_TOKEN:-}
    network_mode: service:starrocks
    depends_on:
      starrocks: {condition: service_healthy}

  tests:
    build: {context: ., target: tests}
    profiles: [tests]
    environment:
      STARSINK_TEST_JDBC_URL: jdbc:mysql://127.0.0.1:9030
      STARSINK_TEST_LOAD_URL: 127.0.0.1:8030
      STARSINK_TEST_USERNAME: root
      STARSINK_TEST_PASSWORD: ""
    network_mode: service:starrocks
    depends_on:
      starrocks: {condition: service_healthy}
