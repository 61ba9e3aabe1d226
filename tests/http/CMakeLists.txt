find_package(simdjson REQUIRED)

starsink_test(http starsink_test_support starsink_base simdjson::simdjson)
add_dependencies(http_test starsink)
