# The modules that make up starsink::starsink.
set(STARSINK_LIBRARY_MODULES base config transport starrocks sink)

function(starsink_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  # g++ 12 sees overlaps in std::string concatenation that cannot happen (its bug 105651).
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC takes each included source for a header, and then objects to lambdas in its coroutines.
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
  endif()
endfunction()

# starsink_module(name LIBRARIES libraries... SOURCES files...) makes the static library starsink_<name>.
function(starsink_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;SOURCES")
  add_library(starsink_${name} STATIC ${arg_SOURCES})
  starsink_compile_options(starsink_${name})
  target_compile_options(starsink_${name} PRIVATE $<$<BOOL:${STARSINK_WERROR}>:-Werror>)
  target_link_libraries(starsink_${name} PUBLIC ${arg_LIBRARIES})
  # These modules' objects also go into the public libraries, which may be shared.
  if(name IN_LIST STARSINK_LIBRARY_MODULES OR name STREQUAL "sandbox")
    set_target_properties(starsink_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                      VISIBILITY_INLINES_HIDDEN ON)
  endif()
endfunction()

# starsink_test(name LIBRARIES libraries... SOURCES files...) makes the GoogleTest program <name>_test.
function(starsink_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;SOURCES")
  add_executable(${name}_test ${arg_SOURCES})
  starsink_compile_options(${name}_test)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()
