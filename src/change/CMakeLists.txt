starsink_module(change
  LIBRARIES starsink_base
  SOURCES
    change.cpp
    declared_columns.cpp
)
