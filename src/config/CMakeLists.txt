find_package(yaml-cpp REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)

starsink_module(config starsink_base yaml-cpp PkgConfig::pcre2)
