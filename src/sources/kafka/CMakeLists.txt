pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka)
starsink_module(kafka
  LIBRARIES starsink_config starsink_formats Threads::Threads
  SOURCES
    assignment.cpp
    client.cpp
    cluster_watch.cpp
    consumer.cpp
    database_scout.cpp
    kafka_source.cpp
    lane_thread.cpp
    partition_reader.cpp
    properties.cpp
    start.cpp
    topics.cpp
    transactions/assembler.cpp
    transactions/position.cpp
    transactions/read_tables.cpp
    transactions/transaction_reader.cpp
)
target_link_libraries(starsink_kafka PRIVATE PkgConfig::rdkafka PkgConfig::pcre2)
