find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
pkg_check_modules(sandbox_libraries REQUIRED IMPORTED_TARGET GLOBAL sqlite3 liblz4 libzstd zlib)

starsink_module(sandbox PkgConfig::sandbox_libraries Boost::headers fmt::fmt OpenSSL::SSL Threads::Threads
                ${CCTZ_LIBRARY})
# Every test links the sandbox and few change it, so it is always compiled in large pieces.
set_target_properties(starsink_sandbox PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
set_source_files_properties(net/network.cpp net/http_protocol.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
