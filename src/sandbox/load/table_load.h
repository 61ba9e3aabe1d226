#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "sandbox/load/row_builder.h"

namespace starsink::sandbox {

struct LoadCounts {
  std::int64_t loaded = 0;
  std::int64_t filtered = 0;    ///< The rows that were invalid.
  std::int64_t unselected = 0;  ///< The rows that the `where` header left out.
  std::int64_t bytes = 0;
};

/// Everything that one transaction loads into one table: the plan, which the first load's headers fix, and the rows so
/// far.
class TableLoad {
 public:
  /// `sent` are the headers of the first load, and `planned` are those headers as the planning node sees them. Throws
  /// Error if the load cannot be planned.
  TableLoad(Store& store, TablePtr table, Headers sent, Headers planned);

  /// Returns the reason if a BE would refuse a further load with these headers.
  std::optional<std::string> refusal(const Headers& headers, std::size_t json_size_limit) const;
  /// Parses a body. An error is not thrown, but kept for `failure`. Rows that contain one of `rejected_texts` are
  /// filtered.
  void append(std::string body, std::vector<std::string> rejected_texts);
  /// Counts a body as one row, without parsing it.
  void discard(const std::string& body);
  /// Keeps the start of a body that was cut off. As on the server, the next body is appended to it.
  void append_fragment(const std::string& bytes) { buffer_ += bytes; }
  /// Parses what is left in the buffer. Do not append after this call.
  void finish() { read_buffer(true); }

  const std::string& failure() const { return failure_; }
  bool too_many_filtered() const;
  const std::string& error_log() const { return error_log_; }
  const Table& table() { return *batch().table; }
  RowBatch& batch() { return builder_.batch(); }
  const LoadCounts& counts() const { return counts_; }

  int backend = 0;
  std::weak_ptr<void> busy_token;  ///< The token of the request that is sending a body, if one is.

 private:
  void read_buffer(bool last);
  void read_json(std::string_view text);
  /// Reads a sequence of objects. Returns the first one that is too large for a BE's parser window, or an empty view.
  std::string_view read_json_records(std::string_view text);
  /// Reads the object that `text` starts with, and returns it as written.
  std::string_view read_json_record(std::string_view text);
  void read_csv(bool last);
  void add_record(std::string_view record, const std::vector<Field>& fields);
  void filter(std::string_view record, const std::string& reason);

  const Options& options_;
  Headers first_headers_;
  Headers headers_;
  bool json_;
  RowBuilder builder_;
  std::string compression_;
  std::string column_separator_;
  std::string row_delimiter_;
  std::int64_t lines_to_skip_;
  std::unordered_map<std::string_view, std::size_t> field_positions_;
  std::vector<Field> fields_;  ///< The fields of the JSON record that is being read.
  std::vector<std::string> rejected_texts_;
  std::string buffer_;
  std::string failure_;
  std::string error_log_;
  LoadCounts counts_;
};

}  // namespace starsink::sandbox
