#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/buffer/row_log.h"
#include "sink/rows/row_reader.h"
#include "sink/rows/writer_table.h"

namespace starsink::sink {

/// A row's Tags in the row log's terms.
struct LogTags {
  uint32_t partition = 0;  ///< From `Appender::partition`.
  bool txn_end = false;
  uint64_t place = 0;
  bool per_row = false;  ///< See `Writer::end_record`.
};

/// Checks a writer's calls and appends them to the row log. It never talks to the server, and blocks only while the log
/// is full. Log entries point to objects that the appender owns, so it must outlive the log's reader.
class Appender {
 public:
  Appender(const Config& config, RowLog& log) : config_(config), log_(log), row_(config), old_key_(config) {}

  /// Returns the log's number for the partition, and registers the name if it is new.
  uint32_t partition(std::string_view name);
  /// Whether anything has been written to the partition since its last transaction ended or was aborted.
  [[nodiscard]] bool in_transaction(uint32_t partition) const { return partition_states_[partition].in_transaction; }
  [[nodiscard]] bool is_claimed(uint32_t partition) const { return partition_states_[partition].claimed; }
  void set_claimed(uint32_t partition, bool claimed) { partition_states_[partition].claimed = claimed; }
  void allow_duplicates(uint32_t partition) { partition_states_[partition].allows_duplicates = true; }

  void upsert(WriterTable& table, const Row& row, const LogTags& tags);
  /// See `Writer::expect_fields`. Returns an id for `WriterTable::expected_template`.
  std::optional<uint64_t> add_template(WriterTable& table, std::span<const ExpectedField> fields);
  /// Upserts the row if it matches the template. Otherwise does nothing, and returns false.
  bool upsert_if_matches(WriterTable& table, const RowTemplate& row_template, std::string_view json,
                         const LogTags& tags);
  void remove(WriterTable& table, const Row& key, const LogTags& tags);
  void update(WriterTable& table, const Row* old_key, const Row& row, const LogTags& tags);
  void truncate(WriterTable& table, const LogTags& tags);
  void alter(WriterTable& table, const SchemaChange& change);

  void end(uint32_t partition, const std::optional<Position>& position, Completion done, bool per_row = false);
  void abort(uint32_t partition);
  void reject(std::string_view reason, std::string_view text, const LogTags& tags);

 private:
  struct PartitionState {
    bool in_transaction = false;
    bool claimed = false;
    bool allows_duplicates = false;
    size_t open_bytes = 0;  ///< Its share of `all_open_bytes_`.
  };

  /// For a row that no key identifies. Under exactly-once, only a stored position keeps it from being stored twice.
  void demand_claim(const WriterTable& table, uint32_t partition) const;
  /// Reads the row in full. If it can be sent as it is, its fields become the table's template for the next rows.
  void read_and_upsert(WriterTable& table, const Row& row, const LogTags& tags);
  void append_verbatim(WriterTable& table, std::string_view json, const Key& key, uint32_t layout, const LogTags& tags);
  /// `row_` must have read the row.
  void append_upsert(WriterTable& table, const Row& row, const LogTags& tags);
  void append_remove(WriterTable& table, RowReader& key, const LogTags& tags, bool moved);
  /// Writes the row's values into the log as one JSON object. `last_field` is added as it is, and ends with a comma.
  void append_values(WriterTable& table, const RowReader& row, const Entry& entry, std::string_view last_field = {});

  void publish_row(WriterTable& table, const Entry& entry, size_t text_size);
  void count_open_bytes(const LogTags& tags, bool completes_move, size_t text_size);
  void close_transaction(uint32_t partition);

  /// The number of the layout for an upsert of the columns that have a value in `row_`.
  uint32_t upsert_layout(WriterTable& table);
  /// The number of the layout that lists all mandatory columns, and the optional ones for which `lists_optional`
  /// returns true. A new layout is published to the log first.
  uint32_t layout_listing(WriterTable& table, const std::function<bool(size_t)>& lists_optional = {},
                          bool exact = true);

  const Config& config_;
  RowLog& log_;
  RowReader row_;
  RowReader old_key_;
  std::map<std::string, uint32_t, std::less<>> partitions_;
  std::vector<PartitionState> partition_states_;  ///< By the log's number.
  std::deque<RowLayout> layouts_;
  std::deque<SchemaChange> changes_;
  /// The size of the rows in open source transactions. It is counted only if `Config::max_transaction_bytes` is set.
  size_t all_open_bytes_ = 0;
};

}  // namespace starsink::sink
