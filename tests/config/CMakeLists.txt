starsink_test(config
  LIBRARIES starsink_config
  SOURCES
    loader_test.cpp
    options_test.cpp
    patterns_test.cpp
    reference_page_test.cpp
    router_test.cpp
)
