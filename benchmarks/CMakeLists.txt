find_package(CLI11 REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(bench_curl REQUIRED IMPORTED_TARGET libcurl)

add_executable(starsink_bench
    cases.cpp
    change_files.cpp
    contenders.cpp
    floor.cpp
    http_client.cpp
    listener.cpp
    main.cpp
    report.cpp
    rig.cpp
    server.cpp
    simdjson_pass.cpp
    ${PROJECT_SOURCE_DIR}/src/cli/bench/driver.cpp
    ${PROJECT_SOURCE_DIR}/src/cli/bench/rows.cpp
)
starsink_compile_options(starsink_bench)
target_compile_options(starsink_bench PRIVATE $<$<BOOL:${STARSINK_WERROR}>:-Werror>)
target_link_libraries(starsink_bench PRIVATE starsink_sink starsink_test_support PkgConfig::bench_curl CLI11::CLI11
                                             simdjson::simdjson)
add_dependencies(starsink_bench starsink)

# Fails if the server counts other rows than a contender wrote. A missed target is no failure.
add_test(NAME Benchmarks.DeliverEveryRow COMMAND starsink_bench --count-rows --seconds 0.02 --repetitions 1)
set_tests_properties(Benchmarks.DeliverEveryRow PROPERTIES LABELS benchmarks TIMEOUT 300)

add_executable(starsink_growth growth/cases.cpp growth/main.cpp growth/trial.cpp http_client.cpp)
starsink_compile_options(starsink_growth)
target_compile_options(starsink_growth PRIVATE $<$<BOOL:${STARSINK_WERROR}>:-Werror>)
target_include_directories(starsink_growth PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(starsink_growth PRIVATE starsink_base starsink_test_support PkgConfig::bench_curl CLI11::CLI11)
add_dependencies(starsink_growth starsink)

# Keeps the cases working. At this scale each still has its bad rows, and unoptimised code would take too long.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME Benchmarks.GrowthCasesLoadEveryRow COMMAND starsink_growth --count-rows --scale 0.25)
  set_tests_properties(Benchmarks.GrowthCasesLoadEveryRow PROPERTIES LABELS benchmarks TIMEOUT 300)
endif()
