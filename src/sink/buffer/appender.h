#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/buffer/row_log.h"
#include "sink/rows/open_table.h"
#include "sink/rows/row_reader.h"

namespace starsink::sink {

/// Where a row belongs: Tags, with the partition by its number in the log.
struct LogTags {
  uint32_t partition = 0;
  bool txn_end = false;
  uint64_t place = 0;
  bool per_row = false;  ///< See `Writer::end_record`.
};

/// Turns a writer's calls into entries of the log. It knows no server, and blocks only while the log is full.
/// It owns what entries point to, so it must outlive their reader.
class Appender {
 public:
  Appender(const Config& config, RowLog& log) : config_(config), log_(log), row_(config), old_key_(config) {}

  uint32_t partition(std::string_view name);

  void upsert(OpenTable& table, const Row& row, const LogTags& origin);
  /// Makes `form` that of rows with these fields. False, with `form` unchanged, if such rows need more than a check.
  bool make_form(OpenTable& table, std::span<const RowTemplate::Field> fields, RowTemplate::Spelling spelling,
                 RowTemplate& form);
  /// Upserts a row if it has that form and fits. Otherwise it does nothing, and returns false.
  bool upsert_plain(OpenTable& table, const RowTemplate& form, std::string_view json, const LogTags& origin);
  void remove(OpenTable& table, const Row& key, const LogTags& origin);
  void update(OpenTable& table, const Row* old_key, const Row& row, const LogTags& origin);
  void truncate(OpenTable& table, const LogTags& origin);
  void alter(OpenTable& table, const SchemaChange& change);

  void end(uint32_t partition, const std::optional<Position>& position, Completion done, bool per_row = false);
  void abort(uint32_t partition);
  void reject(std::string_view reason, std::string_view text, const LogTags& origin);

 private:
  void parse_and_upsert(OpenTable& table, const Row& row, const LogTags& origin);
  void append_verbatim(OpenTable& table, std::string_view json, const Key& key, uint32_t layout, const LogTags& origin);
  void append_upsert(OpenTable& table, const LogTags& origin, std::string_view copied_json);
  void append_remove(OpenTable& table, RowReader& key, const LogTags& origin, bool moved);
  void append_values(OpenTable& table, const RowReader& row, const Entry& entry, std::string_view last_field = {});

  void publish_row(OpenTable& table, const Entry& entry, size_t text_size);
  void count_open_bytes(const Entry& entry, size_t text_size);
  void forget_open_bytes(uint32_t partition);

  uint32_t upsert_layout(OpenTable& table);
  uint32_t layout_listing(OpenTable& table, const std::function<bool(size_t)>& lists_optional, bool exact);

  const Config& config_;
  RowLog& log_;
  RowReader row_;
  RowReader old_key_;
  std::map<std::string, uint32_t, std::less<>> partitions_;
  std::deque<Layout> layouts_;
  std::deque<SchemaChange> changes_;
  // The rows of open source transactions, counted only under `Config::max_transaction_bytes`.
  std::map<uint32_t, size_t> open_bytes_;  ///< By partition.
  size_t all_open_bytes_ = 0;
};

}  // namespace starsink::sink
