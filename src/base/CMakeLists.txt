find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
starsink_module(base
  LIBRARIES fmt::fmt simdjson::simdjson ${CCTZ_LIBRARY}
  SOURCES
    assertion.cpp
    date_time.cpp
    exact_number.cpp
    json_cursor.cpp
    schema.cpp
    text.cpp
    time_zone.cpp
    value.cpp
)
