find_package(rapidcheck REQUIRED)
starsink_test(values
  LIBRARIES starsink_values starsink_formats rapidcheck
  SOURCES
    column_profile_test.cpp encoder_test.cpp
    nested_test.cpp
    properties_test.cpp
    samples_test.cpp
    type_mapping_test.cpp
    typed_values_test.cpp
)
