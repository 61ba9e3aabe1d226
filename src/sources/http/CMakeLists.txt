find_package(Boost 1.74 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

starsink_module(http
  LIBRARIES starsink_sources
  SOURCES
    access.cpp
    connection.cpp
    http_source.cpp
    message.cpp
    refusal_log.cpp
    request_queue.cpp
    request_stream.cpp
    server.cpp
)
target_link_libraries(starsink_http PRIVATE Boost::headers CURL::libcurl OpenSSL::SSL Threads::Threads)
