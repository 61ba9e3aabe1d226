find_package(fmt REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
starsink_module(base
  LIBRARIES fmt::fmt ${CCTZ_LIBRARY}
  SOURCES
    schema.cpp
    text.cpp
    time_zone.cpp
)
