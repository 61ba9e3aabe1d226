pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka)
starsink_module(kafka starsink_config starsink_formats Threads::Threads)
target_link_libraries(starsink_kafka PRIVATE PkgConfig::rdkafka PkgConfig::pcre2)
