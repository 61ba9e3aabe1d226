find_package(simdjson REQUIRED)
starsink_module(starrocks
  LIBRARIES starsink_transport simdjson::simdjson
  SOURCES
    addresses.cpp
    catalog.cpp
    client.cpp
    ddl.cpp
    load_expression.cpp
    reply.cpp
    sql_text.cpp
    tls_settings.cpp
    version.cpp
    widening.cpp
)
