find_package(yaml-cpp REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)

starsink_module(config
  LIBRARIES starsink_base yaml-cpp PkgConfig::pcre2
  SOURCES
    config.cpp
    consistency.cpp
    document.cpp
    loader.cpp
    reference.cpp
    router.cpp
    settings.cpp
    table_pattern.cpp
    table_settings.cpp
    options/flink.cpp
    options/option.cpp
    options/pipeline.cpp
    options/sink.cpp
    options/source.cpp
    options/values.cpp
)
