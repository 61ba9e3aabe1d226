pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=2.0)
pkg_check_modules(kafka_hash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
starsink_module(kafka
  LIBRARIES starsink_sources Threads::Threads
  SOURCES
    assignment.cpp
    consumer.cpp
    kafka_source.cpp
    partition_forwarder.cpp
    properties.cpp
    record_times.cpp
    sequencer.cpp
    start.cpp
    subtask_thread.cpp
    topics.cpp
    transactions/assembler.cpp
    transactions/position.cpp
    transactions/transaction_forwarder.cpp
)
target_link_libraries(starsink_kafka PRIVATE PkgConfig::rdkafka PkgConfig::kafka_hash)
