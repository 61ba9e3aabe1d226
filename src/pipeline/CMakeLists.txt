add_subdirectory(values)
pkg_check_modules(letter_libraries REQUIRED IMPORTED_TARGET GLOBAL sqlite3 libxxhash)
starsink_module(pipeline
  LIBRARIES starsink_values starsink_formats starsink_config starsink_sink PkgConfig::letter_libraries
  SOURCES
    partition_sink.cpp
    pipeline.cpp
    mapping/encoding_plan.cpp
    mapping/letter_replay.cpp
    mapping/row_writer.cpp
    schema/creation.cpp
    schema/evolution.cpp
    schema/history.cpp
    schema/origin.cpp
    state/dead_letter.cpp
    state/excluded_columns.cpp
    state/job_state.cpp
    state/letter_file.cpp
    state/letter_index.cpp
    state/letter_keeper.cpp
    state/row_identity.cpp
    state/sqlite_file.cpp
    state/subtask.cpp
    state/table_record.cpp
)
