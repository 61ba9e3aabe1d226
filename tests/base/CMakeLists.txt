starsink_test(base
  LIBRARIES starsink_base Threads::Threads
  SOURCES
    assertion_test.cpp
    date_time_test.cpp
    exact_number_test.cpp
    json_cursor_test.cpp
    value_test.cpp
)
