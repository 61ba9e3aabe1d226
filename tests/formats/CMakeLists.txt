find_package(rapidcheck REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
starsink_test(formats
  LIBRARIES starsink_formats rapidcheck simdjson::simdjson ZLIB::ZLIB PkgConfig::ZSTD
  SOURCES
    csv_test.cpp
    debezium_test.cpp
    framer_test.cpp
    json_cursor_test.cpp
    layouts_test.cpp
    long_lines_test.cpp
    mysql_formats_test.cpp
    plain_formats_test.cpp
    shape_cache_test.cpp
    source_times_test.cpp
    wal2json_test.cpp
)
