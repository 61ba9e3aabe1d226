# Each source is a module of its own.
foreach(source file http kafka)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${source}/CMakeLists.txt)
    add_subdirectory(${source})
  endif()
endforeach()
