find_package(Boost 1.74 REQUIRED)
find_package(OpenSSL REQUIRED)

starsink_module(http starsink_formats)
target_link_libraries(starsink_http PRIVATE Boost::headers OpenSSL::SSL Threads::Threads)
