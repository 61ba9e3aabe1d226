pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

starsink_module(monitor
  LIBRARIES starsink_http starsink_pipeline PkgConfig::prometheus
  SOURCES
    metrics.cpp
    monitor.cpp
)
