find_package(simdjson REQUIRED)
starsink_module(starrocks starsink_transport simdjson::simdjson)
