starsink_module(change
  LIBRARIES starsink_base
  SOURCES
    change.cpp
    letter_header.cpp
    written_number.cpp
    declared_columns.cpp
    shadow_names.cpp
)
