# Makes a build check every source file without generating code or linking, which saves about a third of the time. Each
# output is an empty file that tells the build tool that the check has passed. The `current` preset includes this file.
string(APPEND CMAKE_CXX_COMPILE_OBJECT " -fsyntax-only && touch <OBJECT>")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "touch <TARGET>")
set(CMAKE_CXX_LINK_EXECUTABLE "touch <TARGET>")

# Nearly every file parses the standard headers that starsink/writer.h includes. Precompiling them halves the time, at the
# price that a missing #include of one of these few goes unnoticed.
set(common_headers chrono functional map memory optional span stdexcept string variant vector)
list(TRANSFORM common_headers REPLACE ".+" "#include <\\0>\n")
set(common_header ${CMAKE_BINARY_DIR}/common_headers.h)
file(WRITE ${common_header}.in ${common_headers})
configure_file(${common_header}.in ${common_header} COPYONLY)
separate_arguments(common_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} -fPIC")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${common_flags} -x c++-header ${common_header} COMMAND_ERROR_IS_FATAL ANY)
add_compile_options(-fPIC -Winvalid-pch -include ${common_header})
