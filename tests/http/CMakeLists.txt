find_package(simdjson REQUIRED)

starsink_test(http
  LIBRARIES starsink_test_support starsink_base simdjson::simdjson
  SOURCES
    alerts_test.cpp
    altered_targets_test.cpp
    bad_names_test.cpp
    body_memory_test.cpp
    client.cpp
    connections_test.cpp
    cut_handshakes_test.cpp
    descriptors_test.cpp
    faulty_tables_test.cpp
    health_test.cpp
    long_names_test.cpp
    monitor_test.cpp
    positions_test.cpp
    reaching_test.cpp
    refused_statements_test.cpp
    reloading_test.cpp
    requests_test.cpp
    sidecar.cpp
    status_test.cpp
)
add_dependencies(http_test starsink)
