starsink_module(change
  LIBRARIES starsink_base
  SOURCES
    change.cpp
    letter_header.cpp
    declared_columns.cpp
)
