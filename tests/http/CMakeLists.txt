find_package(simdjson REQUIRED)

starsink_test(http
  LIBRARIES starsink_test_support starsink_base simdjson::simdjson
  SOURCES
    altered_targets_test.cpp
    client.cpp
    connections_test.cpp
    descriptors_test.cpp
    monitor_test.cpp
    positions_test.cpp
    reaching_test.cpp
    refused_statements_test.cpp
    reloading_test.cpp
    requests_test.cpp
    sidecar.cpp
)
add_dependencies(http_test starsink)
