# The name of yaml-cpp's CMake target differs between versions 0.7 and 0.8, but its pkg-config name does not.
pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp)

starsink_module(config
  LIBRARIES starsink_base PkgConfig::yaml_cpp
  SOURCES
    consistency.cpp
    document.cpp
    loader.cpp
    pattern_index.cpp
    reference.cpp
    reloading.cpp
    router.cpp
    table_pattern.cpp
    table_settings.cpp
    options/fields.cpp
    options/flink.cpp
    options/option.cpp
    options/pipeline.cpp
    options/sink.cpp
    options/source.cpp
)
