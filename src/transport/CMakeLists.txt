find_package(CURL 7.80 REQUIRED)

# starsink uses Connector/C++'s JDBC interface. Version 1.1 installs its headers directly in the include directory,
# and later versions in a subdirectory. The libraries mysqlcppconn8 and mysqlcppconnx hold a different interface.
find_path(STARSINK_MYSQLCPPCONN_INCLUDE_DIR mysql_driver.h REQUIRED
          PATH_SUFFIXES mysql-cppconn/jdbc mysql-cppconn-8/jdbc jdbc)
find_library(STARSINK_MYSQLCPPCONN mysqlcppconn REQUIRED PATH_SUFFIXES lib64)
add_library(starsink_mysqlcppconn UNKNOWN IMPORTED GLOBAL)
set_target_properties(starsink_mysqlcppconn PROPERTIES IMPORTED_LOCATION ${STARSINK_MYSQLCPPCONN}
                      INTERFACE_INCLUDE_DIRECTORIES ${STARSINK_MYSQLCPPCONN_INCLUDE_DIR})

starsink_module(transport
  LIBRARIES starsink_base CURL::libcurl starsink_mysqlcppconn Threads::Threads
  SOURCES
    event_loop.cpp
    http_multi.cpp
    sql_worker.cpp
    url.cpp
)
