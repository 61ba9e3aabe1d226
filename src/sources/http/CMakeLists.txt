find_package(Boost 1.74 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

starsink_module(http starsink_base)
target_link_libraries(starsink_http PRIVATE Boost::headers OpenSSL::SSL Threads::Threads ZLIB::ZLIB)
