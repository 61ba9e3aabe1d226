pkg_check_modules(STARSINK_CODECS REQUIRED IMPORTED_TARGET liblz4 libzstd libxxhash)
starsink_module(sink
  LIBRARIES starsink_starrocks starsink_config PkgConfig::STARSINK_CODECS
  SOURCES
    admin.cpp
    sink.cpp
    worker.cpp
    writer.cpp
    bodies/deduplicator.cpp
    bodies/load_plan.cpp
    bodies/row_rewriter.cpp
    bodies/table_load.cpp
    buffer/appender.cpp
    buffer/batch.cpp
    buffer/collector.cpp
    buffer/row_log.cpp
    buffer/spill_file.cpp
    commit/batch_splitter.cpp
    commit/committer.cpp
    commit/diagnosis.cpp
    commit/keyed_positions.cpp
    commit/positions.cpp
    commit/repeat_filter.cpp
    commit/shipment.cpp
    commit/shipper.cpp
    commit/transaction_filter.cpp
    commit/truncate_trial.cpp
    protocol/column_watch.cpp
    protocol/commit_protocol.cpp
    protocol/ddl_sender.cpp
    protocol/ledger.cpp
    protocol/open_loads.cpp
    protocol/position_keeper.cpp
    protocol/position_store.cpp
    protocol/progress_store.cpp
    protocol/row_probe.cpp
    protocol/session.cpp
    protocol/startup.cpp
    protocol/stored_rows.cpp
    protocol/table_admin.cpp
    protocol/table_checks.cpp
    protocol/table_identity.cpp
    protocol/target_register.cpp
    rows/context.cpp
    rows/key.cpp
    rows/load_options.cpp
    rows/row_reader.cpp
    rows/row_template.cpp
    rows/shared_table.cpp
    rows/table_budget.cpp
    rows/value_check.cpp
    rows/writer_table.cpp
    rows/zoned_times.cpp
)
# The simulation's mutants link their own copies of these in place of the library's.
set_source_files_properties(protocol/commit_protocol.cpp protocol/ledger.cpp protocol/position_keeper.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
