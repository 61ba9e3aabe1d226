# Unlike the other tests this is optimised, as it runs thousands of seeds.
add_library(simulation OBJECT main.cpp scenario.cpp world.cpp)
starsink_compile_options(simulation)
target_include_directories(simulation PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(simulation PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(simulation PUBLIC starsink_sink starsink_sandbox)

add_executable(simulate)
target_link_libraries(simulate PRIVATE simulation)

if(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME simulation.seeds COMMAND simulate 0 50)
  return()
endif()
add_test(NAME simulation.first_thousand_seeds COMMAND simulate 0 1000)
add_test(NAME simulation.second_thousand_seeds COMMAND simulate 1000 1000)
include(mutants.cmake)
