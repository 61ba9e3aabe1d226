find_package(CURL REQUIRED)
starsink_test(sandbox
  LIBRARIES starsink_test_support CURL::libcurl
  SOURCES
    ddl_races_test.cpp
    deviations_test.cpp
    loads_test.cpp
    mappings_test.cpp
    partitions_test.cpp
    ports_test.cpp
    scan_threads_test.cpp
    settings_test.cpp
    sql_test.cpp
    transactions_test.cpp
)
