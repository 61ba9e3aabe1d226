add_library(starsink_test_support STATIC process.cpp sql_client.cpp temp_dir.cpp test_server.cpp)
starsink_compile_options(starsink_test_support)
target_include_directories(starsink_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(starsink_test_support PUBLIC starsink_sandbox Threads::Threads PRIVATE mysqlcppconn)
