#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/protocol/commit_protocol.h"
#include "sink/protocol/progress.h"
#include "sink/protocol/table_admin.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// One writer's bid for a partition. The highest (epoch, writer) owns it.
struct Claim {
  uint64_t epoch = 0;
  std::string writer;
  std::string label_prefix;
  uint64_t attempt_window = 0;  ///< The writer never uses a label more than this past its last committed one.

  auto operator<=>(const Claim&) const = default;
};

/// The three tables in which a job keeps its exactly-once state: their layout, and how to read and write them.
/// Jobs and partitions are keyed by hash, as a primary key takes only 128 bytes.
class ProgressStore {
 public:
  /// Each row has the lowest version that can hold it. Version 2 is for a progress row with leads.
  static constexpr int kFirstFormat = 1;
  static constexpr int kFormatWithLeads = 2;
  static constexpr const char* kClaims = "starsink_claims";
  static constexpr const char* kProgress = "starsink_progress";
  static constexpr const char* kWriters = "starsink_writers";

  using Partitions = std::vector<std::string>;
  /// By partition, lowest first.
  using Claims = std::map<std::string, std::vector<Claim>>;

  ProgressStore(Session& session, std::string database);

  [[nodiscard]] const std::string& database() const { return database_; }
  /// This job's name for `kClaims`, `kProgress` or `kWriters`.
  [[nodiscard]] std::string table_name(const char* table) const {
    return session_.context.config.progress_table_prefix + table;
  }
  /// False if a dry run has left the tables missing.
  Task<bool> create_tables(TableAdmin& admin);

  // Reads cover the given partitions, or with none given, the whole job. A newer format is thrown as kConfig.
  Task<Claims> claims(Partitions partitions);
  Task<std::map<std::string, Progress>> progress(Partitions partitions);
  /// The number of the writer's last committed label; 0 if it has none.
  Task<uint64_t> last_label(std::string writer);

  // Rows for a load. Without a value, they delete.
  [[nodiscard]] std::string claim_row(const std::string& partition, const Claim& claim, bool removes) const;
  [[nodiscard]] std::string progress_row(const std::string& partition, const std::optional<Progress>& progress) const;
  [[nodiscard]] std::string writer_row(const std::string& writer, std::optional<uint64_t> last_label) const;

  /// One plain Stream Load, outside any transaction. After a failure the rows may still land.
  Task<Outcome> put(const char* table, std::string rows);

 private:
  Task<std::vector<transport::SqlRow>> select(const char* table, const char* columns, Partitions partitions,
                                              std::string condition);
  [[nodiscard]] std::string row(std::string_view fields, bool removes, int format = kFirstFormat) const;

  Session& session_;
  std::string database_;
  std::string job_key_;
};

}  // namespace starsink::sink
