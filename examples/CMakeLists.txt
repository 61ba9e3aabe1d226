# In your own project, start with find_package(starsink REQUIRED COMPONENTS sandbox).
add_executable(first_program first_program.cpp)
target_link_libraries(first_program PRIVATE starsink::starsink)

add_executable(typed_values typed_values.cpp)
target_link_libraries(typed_values PRIVATE starsink::starsink)

add_executable(resumable_job resumable_job.cpp)
target_link_libraries(resumable_job PRIVATE starsink::starsink)

add_executable(own_code_test own_code_test.cpp)
target_link_libraries(own_code_test PRIVATE starsink::starsink starsink::sandbox GTest::gtest_main)
add_test(NAME examples.own_code_test COMMAND own_code_test)
