find_package(OpenSSL REQUIRED)
starsink_module(values starsink_formats)
target_link_libraries(starsink_values PRIVATE OpenSSL::Crypto)
