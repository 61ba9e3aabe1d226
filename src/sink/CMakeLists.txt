find_package(simdjson REQUIRED)
pkg_check_modules(STARSINK_CODECS REQUIRED IMPORTED_TARGET liblz4 libzstd libxxhash)
starsink_module(sink
  LIBRARIES starsink_starrocks starsink_config simdjson::simdjson PkgConfig::STARSINK_CODECS
  SOURCES
    admin.cpp
    appender.cpp
    batch.cpp
    capacity.cpp
    collector.cpp
    column_mapping.cpp
    column_watch.cpp
    commit_protocol.cpp
    committer.cpp
    compression.cpp
    context.cpp
    current_timestamp.cpp
    diagnosis.cpp
    intake.cpp
    json_scanner.cpp
    key.cpp
    ledger.cpp
    load_options.cpp
    load_permit.cpp
    load_plan.cpp
    open_loads.cpp
    open_table.cpp
    plain_form.cpp
    plain_rows.cpp
    progress.cpp
    progress_store.cpp
    retry_policy.cpp
    row_log.cpp
    row_reader.cpp
    row_rewriter.cpp
    selection.cpp
    server.cpp
    shared_table.cpp
    shipment.cpp
    shipper.cpp
    sifter.cpp
    sink.cpp
    spill_file.cpp
    startup.cpp
    subtask.cpp
    table_admin.cpp
    table_budget.cpp
    table_checks.cpp
    table_load.cpp
    values.cpp
    width_limit.cpp
    writer.cpp
)
# The simulation's mutants link their own copies of these in place of the library's.
set_source_files_properties(commit_protocol.cpp ledger.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
