# Minor releases share no binary interface, so the soname and the runtime packages carry the minor version too.
set(STARSINK_SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# starsink_public_library(name MODULES modules... NEEDS libraries...) makes starsink::<name>, static or shared, from
# objects that the modules have compiled already. NEEDS names the system libraries that a program must link beside an
# installed static copy.
function(starsink_public_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "MODULES;NEEDS")
  set(target starsink_public_${name})
  set(file_name starsink)
  if(NOT name STREQUAL "starsink")
    string(APPEND file_name -${name})
  endif()

  add_library(${target})
  if(NOT TARGET starsink::${name})
    add_library(starsink::${name} ALIAS ${target})
  endif()
  foreach(module IN LISTS arg_MODULES)
    if(TARGET starsink_${module})
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:starsink_${module}>)
      target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:starsink_${module}>)
    endif()
  endforeach()
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${file_name} LINKER_LANGUAGE CXX
                        VERSION ${PROJECT_VERSION} SOVERSION ${STARSINK_SOVERSION} STARSINK_NEEDS "${arg_NEEDS}")

  if(BUILD_SHARED_LIBS)
    set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  endif()
endfunction()
