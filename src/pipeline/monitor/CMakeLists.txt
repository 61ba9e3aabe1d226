pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

starsink_module(monitor starsink_http starsink_pipeline PkgConfig::prometheus)
