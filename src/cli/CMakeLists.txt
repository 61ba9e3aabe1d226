find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

add_executable(starsink
    bench_command.cpp
    bench_report.cpp
    check_command.cpp
    console.cpp
    init_command.cpp
    local_sandbox.cpp
    main.cpp
    progress_commands.cpp
    run_command.cpp
    sandbox_command.cpp
    selftest_command.cpp
    signals.cpp
    summary.cpp
    bench/driver.cpp
    bench/rows.cpp
    selftest/connection.cpp
    selftest/exactly_once_checks.cpp
    selftest/manual_transaction.cpp
    selftest/masker.cpp
    selftest/preparation.cpp
    selftest/report.cpp
    selftest/round_trip.cpp
    selftest/row_checks.cpp
    selftest/runner.cpp
    selftest/schema_checks.cpp
    selftest/transaction_checks.cpp
    selftest/trial.cpp
    selftest/type_checks.cpp
    selftest/workspace.cpp
)
starsink_compile_options(starsink)
target_compile_options(starsink PRIVATE $<$<BOOL:${STARSINK_WERROR}>:-Werror>)
target_link_libraries(starsink PRIVATE starsink_run starsink_sandbox CLI11::CLI11 spdlog::spdlog)
target_compile_definitions(starsink PRIVATE STARSINK_VERSION="${PROJECT_VERSION}")
set_target_properties(starsink PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
