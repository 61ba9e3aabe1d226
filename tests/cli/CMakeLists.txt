starsink_test(cli
  LIBRARIES starsink_test_support starsink_base
  SOURCES
    bench_test.cpp
    changed_jobs_test.cpp
    commands_test.cpp
    dead_letters_test.cpp
    encoding_test.cpp
    exactly_once_test.cpp
    file_identity_test.cpp
    file_rotation_test.cpp
    fixture.cpp
    follow_test.cpp
    keyless_test.cpp
    inference_test.cpp
    late_files_test.cpp
    load_expressions_test.cpp
    manual_commands_test.cpp
    memory_test.cpp
    postgres_test.cpp
    rebuilding_test.cpp
    rereading_test.cpp
    run_test.cpp
    selftest_test.cpp
    settings_test.cpp
    wide_test.cpp
)
add_dependencies(cli_test starsink)
