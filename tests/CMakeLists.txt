# Optimising the tests would cost more time than it saves. simdjson must still lay its types out as it does in the
# optimised code that they link.
if(CMAKE_BUILD_TYPE MATCHES "Rel")
  add_compile_options(-O0)
  add_compile_definitions(SIMDJSON_DEVELOPMENT_CHECKS=0)
endif()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
