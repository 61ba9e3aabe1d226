find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
find_library(CCTZ_LIBRARY cctz REQUIRED)
starsink_module(base
  LIBRARIES fmt::fmt simdjson::simdjson ${CCTZ_LIBRARY} PkgConfig::pcre2 PkgConfig::xxhash
  SOURCES
    assertion.cpp
    date_time.cpp
    exact_number.cpp
    json_cursor.cpp
    json_document.cpp
    name_limits.cpp
    nameless_file.cpp
    regex.cpp
    resources.cpp
    schema.cpp
    small_file.cpp
    text.cpp
    time_zone.cpp
    value.cpp
)
