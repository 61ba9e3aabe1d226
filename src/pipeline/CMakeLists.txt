add_subdirectory(values)
starsink_module(pipeline
  LIBRARIES starsink_values starsink_formats starsink_config starsink_sink
  SOURCES
    partition_sink.cpp
    pipeline.cpp
    mapping/encoding_plan.cpp
    mapping/row_writer.cpp
    schema/creation.cpp
    schema/evolution.cpp
    schema/history.cpp
    schema/origin.cpp
    state/dead_letter.cpp
    state/job_state.cpp
    state/subtask.cpp
    state/table_record.cpp
)
