find_package(fmt REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
starsink_module(base fmt::fmt ${CCTZ_LIBRARY})
