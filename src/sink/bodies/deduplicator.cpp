#include "sink/bodies/deduplicator.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/assertion.h"
#include "base/text.h"
#include "sink/rows/value_check.h"

namespace starsink::sink {
namespace {

constexpr size_t kRowsBetweenTrims = 4096;
/// Comparing two rows' conditions may bring pages from anywhere in a spill file into memory.
constexpr size_t kComparisonsBetweenTrims = 32;
constexpr size_t kBucketLookAhead = 8;
constexpr size_t kLeastRowsPerShare = 1000;
/// The winners of so many rows take 3 MB, and mostly stay in the processor's cache.
constexpr size_t kMostRowsPerShare = 60'000;

/// The winning row of each key in one share of the keys.
class Winners {
 public:
  void clear() {
    rows_.clear();
    std::ranges::fill(slots_, kFree);
  }

  /// Returns the winner of the row's key. If the key is new, the row becomes its winner, and the result is null.
  KeyedRow* find_or_add(const KeyedRow& row) {
    if (2 * rows_.size() == slots_.size()) grow();
    uint32_t& slot = slot_of(row.key);
    if (slot != kFree) return &rows_[slot];
    slot = static_cast<uint32_t>(rows_.size());
    rows_.push_back(row);
    return nullptr;
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  uint32_t& slot_of(const Key& key) {
    const size_t mask = slots_.size() - 1;
    size_t at = key.hash() & mask;
    while (slots_[at] != kFree && rows_[slots_[at]].key != key) at = (at + 1) & mask;
    return slots_[at];
  }

  void grow() {
    slots_.assign(2 * slots_.size(), kFree);
    for (size_t i = 0; i < rows_.size(); ++i) slot_of(rows_[i].key) = static_cast<uint32_t>(i);
  }

  std::vector<KeyedRow> rows_;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(16, kFree);  ///< Indexes into `rows_`.
};

}  // namespace

Deduplicator::Deduplicator(const LogDictionary& dictionary, const Config& config)
    : dictionary_(dictionary),
      config_(config),
      max_buckets_(std::bit_floor(std::max<size_t>(config.buffer_size / 8 / sizeof(Bucket), 1 << 18))) {}

Selection Deduplicator::select(std::span<const EntryRun> runs, const SharedTable& table, const TableSchema& schema,
                               bool spilled, const std::function<void()>& trim) {
  Selection selection;
  for (const EntryRun& run : runs) selection.rows += run.count;
  selection.selected = selection.rows;
  if (!schema.keyed() || selection.rows < 2) return selection;

  links_whole_rows_ = schema.model == TableModel::kPrimaryKey &&
                      std::ranges::any_of(schema.columns, [&](const Column& c) { return has_row_number(schema, c); });

  spilled ? select_spilled(runs, table, trim, selection) : select_in_memory(runs, table, selection);
  STARSINK_ASSERT(selection.selected >= 1 && selection.selected <= selection.rows);
  return selection;
}

void Deduplicator::select_in_memory(std::span<const EntryRun> runs, const SharedTable& table, Selection& selection) {
  // If the keys do not fit the hash table, each pass handles the share of them that their hash selects. The table grows
  // with the buffer, so there are only a few.
  const size_t bucket_count = std::min(std::bit_ceil(selection.rows * 2), max_buckets_);
  const size_t passes = std::bit_ceil((selection.rows * 2 + bucket_count - 1) / bucket_count);
  const size_t mask = bucket_count - 1;
  for (size_t pass = 0; pass < passes; ++pass) {
    buckets_.assign(bucket_count, {});
    const Entry* before = nullptr;
    RowCursor ahead(runs);
    for (size_t i = 0; i < kBucketLookAhead && !ahead.done(); ++i) ahead.next();
    for (RowCursor cursor(runs); !cursor.done(); before = &cursor.row(), cursor.next()) {
      if (!ahead.done()) {
        __builtin_prefetch(&buckets_[ahead.row().key.hash() & mask]);
        ahead.prefetch();
        ahead.next();
      }
      const Entry& row = cursor.row();
      const uint64_t hash = row.key.hash();
      const auto tag = static_cast<uint32_t>(hash >> 32);
      if ((tag & (passes - 1)) != pass) continue;

      size_t at = hash & mask;
      while (buckets_[at].row != nullptr && (buckets_[at].tag != tag || buckets_[at].row->key != row.key))
        at = (at + 1) & mask;
      Bucket& bucket = buckets_[at];
      if (bucket.row == nullptr || replace({*bucket.row, bucket.index}, {row, cursor.index()}, table, selection))
        bucket = {&row, static_cast<uint32_t>(cursor.index()), tag};
      if (row.moved && row.kind == EntryKind::kUpdate) selection.predecessors.try_emplace(&row, before);
    }
  }
}

void Deduplicator::select_spilled(std::span<const EntryRun> runs, const SharedTable& table,
                                  const std::function<void()>& trim, Selection& selection) {
  // The two halves of a key change go to different shares, so they are linked first.
  const Entry* before = nullptr;
  for (RowCursor cursor(runs); !cursor.done(); before = &cursor.row(), cursor.next()) {
    if (cursor.index() % kRowsBetweenTrims == 0) trim();
    const Entry& row = cursor.row();
    if (row.moved && row.kind == EntryKind::kUpdate) selection.predecessors.emplace(&row, before);
  }

  Winners winners;
  size_t comparisons = 0;
  const auto take = [&](std::span<const KeyedRow> rows) {
    for (const KeyedRow& row : rows) {
      KeyedRow* const winner = winners.find_or_add(row);
      if (winner == nullptr) continue;
      if (replace(*winner, row, table, selection)) *winner = row;
      if (!table.settings.merge_condition.empty() && ++comparisons % kComparisonsBetweenTrims == 0) trim();
    }
  };
  const size_t per_share = std::clamp(config_.buffer_size / 16, kLeastRowsPerShare, kMostRowsPerShare);
  visit_by_share(runs, (selection.rows + per_share - 1) / per_share, config_.spill_directory, trim,
                 {.begin_share = [&] { winners.clear(); }, .take = take});
}

bool Deduplicator::replace(const KeyedRow& earlier, const KeyedRow& row, const SharedTable& table,
                           Selection& selection) {
  --selection.selected;
  selection.superseded.resize(selection.rows);
  STARSINK_DEBUG_ASSERT(earlier.index < row.index && !selection.superseded[earlier.index]);
  const std::string& condition = table.settings.merge_condition;
  if (!condition.empty() && fails_condition(*row.entry, *earlier.entry, condition)) {
    selection.superseded[row.index] = true;
    return false;
  }
  selection.superseded[earlier.index] = true;

  // If the source moves rows only to free keys, a move to one that is taken has been made before. It then builds on the
  // row that is there, like any update.
  const bool is_repeat = earlier.kind != EntryKind::kRemove && table.moves_to_free_keys;
  if (row.kind == EntryKind::kUpdate && row.moved && !is_repeat) {
    selection.takes_freed_key.insert(row.entry);
  } else if (row.kind == EntryKind::kUpdate || row.moved) {
    selection.predecessors[row.entry] = earlier.entry;
  } else if (row.kind == EntryKind::kUpsert && table.partial()) {
    selection.revives = selection.revives || earlier.kind == EntryKind::kRemove;
    const bool overwrites =
        earlier.kind == EntryKind::kUpsert && earlier.layout == row.layout && dictionary_.layouts[row.layout]->exact;
    if (!overwrites) {
      selection.predecessors[row.entry] = earlier.entry;
    } else if (auto link = selection.predecessors.extract(earlier.entry)) {
      selection.predecessors[row.entry] = link.mapped();
    }
  } else if (links_whole_rows_ && (earlier.moved || selection.predecessors.contains(earlier.entry))) {
    selection.predecessors[row.entry] = earlier.entry;
  }
  return true;
}

bool Deduplicator::fails_condition(const Entry& later, const Entry& earlier, const std::string& column) {
  const auto condition_of = [&](const Entry& row) -> std::optional<Int128> {
    const TableSchema& schema = *dictionary_.layouts[row.layout]->schema;
    const auto index = schema.find(column);
    if (!index) return std::nullopt;
    const std::string key = json_string(schema.columns[*index].name);
    split_object(row.text(), fields_);
    const auto field = std::ranges::find(fields_, key, &JsonMember::name);
    if (field == fields_.end() || field->value == kNull) return std::nullopt;
    // Compare by the later row's type, because the column may have been widened between the two.
    const TableSchema& latest = *dictionary_.layouts[later.layout]->schema;
    return ordinal(latest.columns[latest.find(column).value_or(*index)].type, field->value);
  };
  return condition_of(later) < condition_of(earlier);
}

}  // namespace starsink::sink
