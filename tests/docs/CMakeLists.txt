# The manual's C++ snippets are compiled as the bodies of functions. One that opens no sink is given a `writer`.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(code "#include <starsink/sandbox.h>\n#include <starsink/starsink.h>\n#include <iostream>\n// NOLINTBEGIN\n")
set(count 0)
foreach(page IN LISTS pages)
  file(READ ${page} text)
  while(text MATCHES "```cpp\n(.*)")
    string(FIND "${CMAKE_MATCH_1}" "```" end)
    string(SUBSTRING "${CMAKE_MATCH_1}" 0 ${end} snippet)
    string(SUBSTRING "${CMAKE_MATCH_1}" ${end} -1 text)
    math(EXPR count "${count} + 1")
    string(APPEND code "void snippet_${count}(starsink::Writer& writer) {{\n${snippet}}}\n")
  endwhile()
endforeach()
file(CONFIGURE OUTPUT snippets.cpp CONTENT "${code}// NOLINTEND\n" @ONLY)
add_library(doc_snippets OBJECT ${CMAKE_CURRENT_BINARY_DIR}/snippets.cpp)
target_compile_features(doc_snippets PRIVATE cxx_std_20)
target_include_directories(doc_snippets PRIVATE ${PROJECT_SOURCE_DIR}/include)

starsink_test(docs
  LIBRARIES starsink_config starsink_test_support
  SOURCES
    examples_test.cpp
    manual_test.cpp
)
add_dependencies(docs_test starsink first_program typed_values resumable_job doc_snippets)
