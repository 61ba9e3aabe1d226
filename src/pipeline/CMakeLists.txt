find_package(simdjson REQUIRED)

add_subdirectory(values)
starsink_module(pipeline
  LIBRARIES starsink_values starsink_formats starsink_config starsink_sink
  SOURCES
    job.cpp
    pipeline.cpp
    subtask.cpp
    mapping/dispatcher.cpp
    mapping/plan.cpp
    mapping/row_writer.cpp
    mapping/table_mapping.cpp
    schema/creation.cpp
    schema/evolution.cpp
    schema/history.cpp
    streams/dead_letter.cpp
    streams/decoding_stream.cpp
    streams/file_stream.cpp
    streams/format_options.cpp
    streams/log_stream.cpp
    streams/manual_stream.cpp
)
target_link_libraries(starsink_pipeline PRIVATE simdjson::simdjson)
