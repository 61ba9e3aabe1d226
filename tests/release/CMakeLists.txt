# Nothing here has src/ on its include path: these programs see what a user's program sees.

# The copies never change, so they are left out of the list of files that clang-tidy reads.
function(starsink_frozen_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE starsink::starsink ${ARGN})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(release_test ${name})
endfunction()

add_executable(release_test pipeline_files_test.cpp programs_test.cpp snippets_test.cpp stored_state_test.cpp)
target_compile_options(release_test PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
target_link_libraries(release_test PRIVATE starsink::starsink starsink_test_support starsink_mock_kafka
                                           PkgConfig::yaml_cpp GTest::gmock_main)
target_compile_definitions(release_test PRIVATE STARSINK_FROZEN_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(release_test starsink)
gtest_discover_tests(release_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     PROPERTIES LABELS release TIMEOUT 300)

starsink_frozen_program(first_program_1_0_0 1.0.0/examples/first_program.cpp)
starsink_frozen_program(resumable_job_1_0_0 1.0.0/examples/resumable_job.cpp)
starsink_frozen_program(own_code_test_1_0_0 1.0.0/examples/own_code_test.cpp starsink::sandbox GTest::gtest_main)
starsink_frozen_program(consumer_1_0_0 1.0.0/consumer/main.cpp starsink::sandbox)
