pkg_check_modules(file_libraries REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
starsink_module(file
  LIBRARIES starsink_formats starsink_config PkgConfig::file_libraries
  SOURCES
    checkpoint.cpp
    feed.cpp
    file_source.cpp
    input_file.cpp
    listing.cpp
    record_reader.cpp
    tail.cpp
    waiter.cpp
)
