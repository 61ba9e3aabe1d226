find_package(ZLIB REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc data)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
starsink_module(formats
  LIBRARIES starsink_change
  SOURCES
    bad_record.cpp
    events.cpp
    json_decoder.cpp
    json_rows.cpp
    layouts.cpp
    load_op.cpp
    log_order.cpp
    postgres_defaults.cpp
    preview.cpp
    registry.cpp
    shapes.cpp
    source_times.cpp
    type_names.cpp
    wal2json.cpp
    csv/column_styles.cpp
    csv/csv.cpp
    csv/header.cpp
    csv/row.cpp
    csv/totals.cpp
    debezium/ddl.cpp
    debezium/debezium.cpp
    debezium/message.cpp
    debezium/schema.cpp
    debezium/toast_placeholder.cpp
    framing/csv_splitter.cpp
    framing/decompressor.cpp
    framing/framer.cpp
    framing/json_splitter.cpp
    framing/long_line.cpp
    framing/splitter.cpp
    framing/transcoder.cpp
    mysql/canal.cpp
    mysql/ddl.cpp
    mysql/defaults.cpp
    mysql/maxwell.cpp
    mysql/sql_tokens.cpp
)
target_link_libraries(starsink_formats PRIVATE ZLIB::ZLIB PkgConfig::ZSTD OpenSSL::Crypto ICU::uc ICU::data)
