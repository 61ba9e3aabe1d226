find_package(CURL 7.80 REQUIRED)
find_library(STARSINK_MYSQLCPPCONN mysqlcppconn REQUIRED)
starsink_module(transport starsink_base CURL::libcurl ${STARSINK_MYSQLCPPCONN} Threads::Threads)
