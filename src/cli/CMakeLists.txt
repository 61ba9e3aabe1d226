find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

add_executable(starsink
    console.cpp
    local_sandbox.cpp
    main.cpp
    signals.cpp
    standard_streams.cpp
    bench/driver.cpp
    bench/rows.cpp
    check/addresses.cpp
    check/dry_runs.cpp
    check/findings.cpp
    check/running_job.cpp
    commands/bench.cpp
    commands/check.cpp
    commands/init.cpp
    commands/nameless_jobs.cpp
    commands/progress.cpp
    commands/run.cpp
    commands/sandbox.cpp
    commands/selftest.cpp
    monitor/health.cpp
    monitor/metrics.cpp
    monitor/monitor.cpp
    runner/ca_snapshot.cpp
    runner/reloader.cpp
    runner/runner.cpp
    runner/summary.cpp
    runner/watchdog.cpp
    selftest/blocking_client.cpp
    selftest/catalog_checks.cpp
    selftest/check.cpp
    selftest/fixture.cpp
    selftest/manual_transaction.cpp
    selftest/masker.cpp
    selftest/preparation.cpp
    selftest/report.cpp
    selftest/row_checks.cpp
    selftest/schema_checks.cpp
    selftest/transaction_checks.cpp
    selftest/type_checks.cpp
    selftest/workspace.cpp
)
starsink_compile_options(starsink)
target_compile_options(starsink PRIVATE $<$<BOOL:${STARSINK_WERROR}>:-Werror>)
target_link_libraries(starsink PRIVATE starsink_pipeline starsink_connectors starsink_sandbox
                                       CLI11::CLI11 OpenSSL::Crypto spdlog::spdlog PkgConfig::prometheus)
target_compile_definitions(starsink PRIVATE STARSINK_VERSION="${PROJECT_VERSION}")
set_target_properties(starsink PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
