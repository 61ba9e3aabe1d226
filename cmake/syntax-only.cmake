# Makes a build check every source file without generating code or linking, which saves about a third of the time. Each
# output is an empty file that tells the build tool that the check has passed. The `current` preset includes this file.
string(APPEND CMAKE_CXX_COMPILE_OBJECT " -fsyntax-only && touch <OBJECT>")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "touch <TARGET>")
set(CMAKE_CXX_LINK_EXECUTABLE "touch <TARGET>")
