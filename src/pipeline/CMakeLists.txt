find_package(simdjson REQUIRED)

# Each subdirectory is a module of its own.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(starsink_pipeline STATIC ${sources})
starsink_compile_options(starsink_pipeline)
target_compile_options(starsink_pipeline PRIVATE $<$<BOOL:${STARSINK_WERROR}>:-Werror>)
target_link_libraries(starsink_pipeline PUBLIC starsink_values starsink_formats starsink_config starsink_sink
                                        PRIVATE simdjson::simdjson)

foreach(module values monitor run)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${module}/CMakeLists.txt)
    add_subdirectory(${module})
  endif()
endforeach()
