pkg_check_modules(file_libraries REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
starsink_module(file
  LIBRARIES starsink_sources PkgConfig::file_libraries
  SOURCES
    bookmarks.cpp
    checkpoint.cpp
    file_samples.cpp
    file_source.cpp
    file_stream.cpp
    first_file.cpp
    input_file.cpp
    input_loop.cpp
    inputs.cpp
    known_files.cpp
    lacking_tables.cpp
    log_history.cpp
    log_parts.cpp
    log_progress.cpp
    log_stream.cpp
    name_pool.cpp
    rotated_names.cpp
    rotation.cpp
    source_state.cpp
    survey.cpp
    tail.cpp
    waiter.cpp
)
