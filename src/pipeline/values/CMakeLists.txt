find_package(OpenSSL REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
starsink_module(values
  LIBRARIES starsink_change starsink_starrocks
  SOURCES
    column_profile.cpp
    connect_encodings.cpp
    converter.cpp
    encoder.cpp
    growth.cpp
    lossy.cpp
    nested.cpp
    numbers.cpp
    times.cpp
    type_mapping.cpp
    wire_forms.cpp
)
target_link_libraries(starsink_values PRIVATE OpenSSL::Crypto ICU::uc)
