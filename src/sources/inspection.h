#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::sources {

/// Bounds the dry run of `check`, and records what it has covered. The source starts where a run would, reads what is
/// there without waiting for more, and stops once it has had enough. Thread-safe.
class Inspection {
 public:
  /// What was read of one file or partition.
  struct Input {
    std::string name;
    std::string start;          ///< The place of the first of `records`, such as "line 17".
    uint64_t records = 0;       ///< Those that a run would load.
    uint64_t stored = 0;        ///< Those before them, which a run passes over.
    uint64_t unread = 0;        ///< Those after them, if the source can count them.
    bool is_cut_short = false;  ///< The limit was reached in it.
  };
  struct Coverage {
    std::vector<Input> inputs;                  ///< In the order in which they were met.
    std::map<std::string, SourceTable> tables;  ///< By `SourceTable::full_id`.
    /// The source table whose change ended the run, if one did.
    std::optional<SourceTable> stopping_table;
    bool is_cut_short = false;
  };

  explicit Inspection(uint64_t max_records) : max_records_(max_records) {}

  /// Call before the source runs. `count` gives the number of changes that the pipeline has left out as stored.
  void watch_skips(std::function<uint64_t()> count) { count_skips_ = std::move(count); }

  /// For a source that reads its stored records again. Call after writing each record. Stored records do not count
  /// towards the limit. Returns false once that is reached.
  bool note_line(std::string_view file, uint64_t line);
  /// For a source that starts at its stored position: call `note_start` first.
  void note_start(std::string_view input, std::string place);
  void note_records(std::string_view input, uint64_t count);
  void note_unread(std::string_view input, uint64_t count);
  [[nodiscard]] bool has_enough() const;

  void note_change(const SourceTable& table, bool is_stored);
  /// `stopping_table` is null if the record names no table, or the run goes on.
  void note_bad_record(const SourceTable* stopping_table);

  [[nodiscard]] Coverage coverage() const;

 private:
  /// A pipeline is limited to far fewer, so only tables that it leaves out can be missed.
  static constexpr size_t kMostTables = 100'000;

  Input& input_named(std::string_view name);

  const uint64_t max_records_;
  std::function<uint64_t()> count_skips_;

  mutable std::mutex mutex_;
  Coverage coverage_;
  std::map<std::string, size_t, std::less<>> input_numbers_;
  uint64_t records_ = 0;
  uint64_t skips_ = 0;
  bool has_new_change_ = false;     ///< In the current record.
  bool has_stored_change_ = false;  ///< Likewise.
};

}  // namespace starsink::sources
