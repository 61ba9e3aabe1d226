find_package(CURL 7.80 REQUIRED)
find_library(STARSINK_MYSQLCPPCONN mysqlcppconn REQUIRED)
starsink_module(transport
  LIBRARIES starsink_base CURL::libcurl ${STARSINK_MYSQLCPPCONN} Threads::Threads
  SOURCES
    event_loop.cpp
    http_multi.cpp
    sql_session.cpp
    sql_worker.cpp
)
