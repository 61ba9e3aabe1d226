find_package(Boost 1.74 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
pkg_check_modules(sandbox_libraries REQUIRED IMPORTED_TARGET GLOBAL sqlite3 liblz4 libzstd zlib)

starsink_module(sandbox
  LIBRARIES PkgConfig::sandbox_libraries Boost::headers fmt::fmt OpenSSL::SSL Threads::Threads ${CCTZ_LIBRARY}
  SOURCES
    cluster.cpp
    faults.cpp
    sandbox.cpp
    shared_state.cpp
    text.cpp
    time_zone.cpp
    data/decimal.cpp
    data/information_schema.cpp
    data/json.cpp
    data/sets.cpp
    data/sqlite.cpp
    data/store.cpp
    data/table.cpp
    data/type.cpp
    data/value.cpp
    data/write_batch.cpp
    load/backend.cpp
    load/call.cpp
    load/column_plan.cpp
    load/compression.cpp
    load/frontend.cpp
    load/multi_table.cpp
    load/row_builder.cpp
    load/scan_threads.cpp
    load/table_load.cpp
    load/transactions.cpp
    net/http_protocol.cpp
    net/mysql_protocol.cpp
    sql/alter_table.cpp
    sql/create_table.cpp
    sql/engine.cpp
    sql/introspection.cpp
    sql/read_column.cpp
    sql/read_partitions.cpp
    sql/run_ddl.cpp
    sql/schema_jobs.cpp
    sql/tokens.cpp
    sql/translate_expression.cpp
    sql/translate_select.cpp
)
target_link_libraries(starsink_sandbox PRIVATE CURL::libcurl nlohmann_json::nlohmann_json)
# Every test links the sandbox and few changes touch it, so it is a unity build unless CMAKE_UNITY_BUILD says otherwise.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(starsink_sandbox PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 24)
endif()
set_source_files_properties(sandbox.cpp net/http_protocol.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
