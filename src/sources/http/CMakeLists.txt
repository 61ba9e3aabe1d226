find_package(Boost 1.74 REQUIRED)
find_package(OpenSSL REQUIRED)

starsink_module(http
  LIBRARIES starsink_formats
  SOURCES
    access.cpp
    http_source.cpp
    lane_worker.cpp
    message.cpp
    server.cpp
    unpack.cpp
    wire.cpp
)
target_link_libraries(starsink_http PRIVATE Boost::headers OpenSSL::SSL Threads::Threads)
