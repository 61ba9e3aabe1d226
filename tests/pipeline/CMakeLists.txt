starsink_test(pipeline
  LIBRARIES starsink_pipeline starsink_connectors starsink_test_support
  SOURCES
    bad_rows_test.cpp
    change_sink_test.cpp
    dead_letters_test.cpp
    debezium_test.cpp
    excluded_columns_test.cpp
    following_test.cpp
    harness.cpp
    key_changes_test.cpp
    plain_rows_test.cpp
    row_identity_test.cpp
    rows_test.cpp
    samples_test.cpp
    schema_changes_test.cpp
    streams_test.cpp
)
