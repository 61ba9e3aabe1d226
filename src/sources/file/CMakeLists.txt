pkg_check_modules(file_libraries REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
starsink_module(file
  LIBRARIES starsink_sources PkgConfig::file_libraries
  SOURCES
    checkpoint.cpp
    file_source.cpp
    file_stream.cpp
    input_file.cpp
    inputs.cpp
    survey.cpp
    tail.cpp
    waiter.cpp
)
