find_package(simdjson REQUIRED)

add_subdirectory(values)
add_subdirectory(monitor)
add_subdirectory(run)
starsink_module(pipeline
  LIBRARIES starsink_values starsink_formats starsink_config starsink_sink
  SOURCES
    creation.cpp
    dead_letter.cpp
    decoding_stream.cpp
    dispatcher.cpp
    evolution.cpp
    feed.cpp
    file_stream.cpp
    format_options.cpp
    history.cpp
    job.cpp
    log_stream.cpp
    manual_stream.cpp
    pipeline.cpp
    plan.cpp
    row_writer.cpp
    subtask.cpp
)
target_link_libraries(starsink_pipeline PRIVATE simdjson::simdjson)
