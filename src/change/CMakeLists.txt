starsink_module(change
  LIBRARIES starsink_base
  SOURCES
    change.cpp
<<<<<<< Updated upstream
    letter_header.cpp
=======
    written_number.cpp
>>>>>>> Stashed changes
    declared_columns.cpp
)
