#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/protocol/open_loads.h"
#include "sink/protocol/session.h"
#include "starrocks/catalog.h"
#include "starrocks/ddl.h"

namespace starsink::sink {

/// Blocks this process's DDL on some tables for as long as it is held.
class LoadPermit {
 public:
  LoadPermit() = default;
  LoadPermit(const LoadPermit&) = delete;
  ~LoadPermit() { release(); }

  /// Waits until no DDL runs on the tables. The wait is bounded, because DDL has a time limit.
  Task<> acquire(transport::Io& io, std::vector<SharedTable*> tables);
  void release();

 private:
  std::vector<SharedTable*> held_;
};

/// Reads tables' metadata and runs DDL. Every step is safe to repeat.
class TableAdmin {
 public:
  TableAdmin(Session& session, CommitProtocol& protocol) : session_(session), open_loads_(session, protocol) {}

  Task<std::optional<starrocks::TableInfo>> describe(TableName name);
  /// Returns the table's schema, after checking it against the table's settings. Null if the table does not exist.
  Task<SchemaRef> open(SharedTable& table);
  /// Reads the schema of an open table again. Throws TableFault if buffered rows cannot be loaded into it.
  Task<> refresh(SharedTable& table);
  /// Like `open`, but creates the table if it does not exist.
  Task<SchemaRef> create(SharedTable& table, TableSchema schema, std::string comment = {});
  /// Creates the tables that do not exist. All must be in one database. Returns false if a dry run left any missing.
  Task<bool> create_missing(std::vector<TableSchema> schemas, starrocks::CreateOptions options);

  /// These implement the Writer's calls of the same names.
  Task<std::string> read_comment(TableName name);
  Task<bool> set_comment(TableName name, std::string comment);

  OpenLoads& open_loads() { return open_loads_; }

  /// Applies a schema change, or truncates the table if `change` is null. Meanwhile it pauses the table's loads in
  /// every subtask, and ends those of the job's other processes.
  Task<> apply(SharedTable& table, const SchemaChange* change);

 private:
  struct AlterJob {
    uint64_t id = 0;
    std::string state = "FINISHED";
    std::string message;
  };

  Task<SchemaRef> read_schema(SharedTable& table);
  /// Outdates the table, and throws TableFault.
  [[noreturn]] void give_up(SharedTable& table, const Error& reason);
  void adopt(SharedTable& table, const TableSchema* expected, starrocks::TableInfo found);
  Task<> change_columns(SharedTable& table, const SchemaChange& change, transport::Instant deadline);
  [[nodiscard]] bool needs_guard(const SchemaChange& change) const;
  Task<bool> try_change(const TableName& name, const SchemaChange& change, const std::string& statement,
                        transport::Instant deadline, Backoff& backoff);
  Task<AlterJob> latest_job(const TableName& name);
  Task<AlterJob> await_jobs(const TableName& name, transport::Instant deadline);
  bool may_send(const std::vector<std::string>& statements);
  Task<bool> try_statement(const std::string& statement, transport::Instant deadline, Backoff& backoff);
  Task<> run_statement(std::string statement);
  Task<> pause_for(std::string awaited, transport::Instant deadline);

  Session& session_;
  OpenLoads open_loads_;
  std::set<std::string> known_databases_;
  bool tls_checked_ = false;
};

}  // namespace starsink::sink
