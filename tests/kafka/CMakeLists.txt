pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka)

add_library(starsink_mock_kafka STATIC mock/cluster.cpp)
starsink_compile_options(starsink_mock_kafka)
target_include_directories(starsink_mock_kafka PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(starsink_mock_kafka PUBLIC PkgConfig::rdkafka)

add_executable(mock_kafka mock/main.cpp)
target_link_libraries(mock_kafka PRIVATE starsink_mock_kafka)

starsink_test(kafka
  LIBRARIES starsink_connectors starsink_mock_kafka starsink_test_support PkgConfig::yaml_cpp
  SOURCES
    assembler_test.cpp
    dry_runs_test.cpp
    gained_tables_test.cpp
    group_test.cpp
    kafka_job.cpp
    lag_test.cpp
    manifest_test.cpp
    offsets_test.cpp
    parking_test.cpp
    records_test.cpp
    sequencer_test.cpp
    reloading_test.cpp
    resending_test.cpp
    settings_test.cpp
    statements_test.cpp
    transactions_test.cpp
)
add_dependencies(kafka_test starsink)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  add_library(librdkafka_tsan OBJECT tsan/librdkafka.cpp)
  starsink_compile_options(librdkafka_tsan)
  foreach(program starsink kafka_test mock_kafka)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:librdkafka_tsan>)
  endforeach()
endif()
