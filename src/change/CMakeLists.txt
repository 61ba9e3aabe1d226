starsink_module(change
  LIBRARIES starsink_base
  SOURCES
    change.cpp
)
