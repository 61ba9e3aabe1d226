add_executable(simulate_pipeline change_log.cpp comparison.cpp main.cpp scenario.cpp source_database.cpp)
starsink_compile_options(simulate_pipeline)
target_link_libraries(simulate_pipeline PRIVATE starsink_test_support starsink_base)
add_dependencies(simulate_pipeline starsink)

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME simulation.pipeline_seeds COMMAND simulate_pipeline 0 40)
endif()
