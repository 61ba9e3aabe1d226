find_package(simdjson REQUIRED)
pkg_check_modules(STARSINK_CODECS REQUIRED IMPORTED_TARGET liblz4 libzstd libxxhash)
starsink_module(sink starsink_starrocks starsink_config simdjson::simdjson PkgConfig::STARSINK_CODECS)
# The simulation's mutants link their own copies of these in place of the library's.
set_source_files_properties(commit_protocol.cpp ledger.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
