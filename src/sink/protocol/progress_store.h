#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/own_tables.h"
#include "sink/protocol/commit_protocol.h"
#include "sink/protocol/table_admin.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// Records that some tables have a partition's rows up to a later position than the partition's own. That happens when
/// a batch of independent records is committed a few tables at a time.
struct PartialCommit {
  uint64_t last_rank = 0;  ///< The position applies to the tables whose `SharedTable::rank` is at most this.
  Position position;
};

/// What is stored for one partition.
struct Progress {
  std::optional<Position> position;
  std::optional<std::chrono::sys_seconds> retired_at;
  std::vector<PartialCommit> partial_commits;

  /// Records that the tables up to `last_rank`, or with UINT64_MAX all tables, have the rows up to `reached`.
  void advance(uint64_t last_rank, Position reached);
  /// If partial commits have stored the transaction that ends at `offset` in some tables, returns the highest rank of
  /// those tables.
  [[nodiscard]] std::optional<uint64_t> last_committed_rank(uint64_t offset) const;
};

/// One writer's claim to a partition. The claim with the highest (epoch, writer) owns the partition.
struct Claim {
  uint64_t epoch = 0;
  std::string writer;
  std::string label_prefix;
  uint64_t attempt_window = 0;  ///< The writer's label numbers stay within this distance of its last committed one.

  auto operator<=>(const Claim&) const = default;
};

/// Reads and writes the three tables in which a job keeps its exactly-once state. Jobs and partitions are keyed by a
/// hash of their name, because a primary key holds only 128 bytes.
class ProgressStore {
 public:
  /// Each row is written in the lowest format version that can hold it. Only partial commits need version 2.
  static constexpr int kFirstFormat = 1;
  static constexpr int kFormatWithPartialCommits = 2;
  static constexpr const char* kClaims = config::kClaimsTable;
  static constexpr const char* kProgress = config::kProgressTable;
  static constexpr const char* kWriters = config::kWritersTable;

  using Partitions = std::vector<std::string>;
  /// The claims of each partition, lowest first.
  using Claims = std::map<std::string, std::vector<Claim>>;

  ProgressStore(Session& session, std::string database);

  [[nodiscard]] const std::string& database() const { return database_; }
  /// This job's name for `kClaims`, `kProgress` or `kWriters`.
  [[nodiscard]] std::string table_name(const char* table) const {
    return session_.context.config.progress_table_prefix + table;
  }
  /// Creates the tables that do not exist. Returns false if a dry run left any missing.
  Task<bool> create_tables(TableAdmin& admin);

  // These read the given partitions, or the whole job if none is given. They throw kConfig on a newer format.
  Task<Claims> claims(Partitions partitions);
  Task<std::map<std::string, Progress>> progress(Partitions partitions);
  /// The number of the writer's last committed label; 0 if it has none.
  Task<uint64_t> last_label(std::string writer);

  // These return one JSON line for a load. With `removes` or nullopt, the line deletes the row.
  [[nodiscard]] std::string claim_row(const std::string& partition, const Claim& claim, bool removes) const;
  [[nodiscard]] std::string progress_row(const std::string& partition, const std::optional<Progress>& progress) const;
  [[nodiscard]] std::string writer_row(const std::string& writer, std::optional<uint64_t> last_label) const;

  /// Sends rows in one plain Stream Load, outside any transaction. After a failure the rows may still be stored.
  Task<MaybeFailure> put(const char* table, std::string rows);

 private:
  Task<std::vector<transport::SqlRow>> select(const char* table, const char* columns, Partitions partitions,
                                              std::string condition);
  [[nodiscard]] std::string row(std::string_view fields, bool removes, int format = kFirstFormat) const;

  Session& session_;
  std::string database_;
  std::string job_key_;
};

}  // namespace starsink::sink
