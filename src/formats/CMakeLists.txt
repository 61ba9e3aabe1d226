find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
starsink_module(formats
  LIBRARIES starsink_base
  SOURCES
    binary_text.cpp
    canal.cpp
    change.cpp
    csv.cpp
    csv_fields.cpp
    csv_header.cpp
    debezium.cpp
    debezium_ddl.cpp
    debezium_message.cpp
    debezium_schema.cpp
    decoder.cpp
    decompressor.cpp
    events.cpp
    framer.cpp
    json_cursor.cpp
    json_decoder.cpp
    json_rows.cpp
    json_splitter.cpp
    layouts.cpp
    maxwell.cpp
    mysql_ddl.cpp
    shapes.cpp
    source_type.cpp
    splitter.cpp
    sql_tokens.cpp
    toast_placeholder.cpp
    unpacker.cpp
    wal2json.cpp
)
target_link_libraries(starsink_formats PRIVATE simdjson::simdjson ZLIB::ZLIB PkgConfig::ZSTD OpenSSL::Crypto)
