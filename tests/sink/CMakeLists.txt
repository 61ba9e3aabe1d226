starsink_test(sink
  LIBRARIES starsink_sink starsink_test_support
  SOURCES
    buffering_test.cpp
    ddl_test.cpp
    errors_test.cpp
    exactly_once_test.cpp
    faults_test.cpp
    members_test.cpp
    outside_changes_test.cpp
    pacing_test.cpp
    plain_text_test.cpp
    row_log_test.cpp
    rows_test.cpp
    server_rules_test.cpp
    startup_test.cpp
    wide_test.cpp
)
