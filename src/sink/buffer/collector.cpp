#include "sink/buffer/collector.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/assertion.h"

namespace starsink::sink {
namespace {

// A spill file is mapped whole, so the first is small and each further one is twice as large.
constexpr size_t kFirstSpillFileBytes = size_t{16} << 20;
constexpr size_t kLargestSpillFileBytes = size_t{1} << 30;
constexpr size_t kSpilledRunBytes = size_t{1} << 20;

}  // namespace

void Collector::OpenTransaction::clear() {
  // Free a large index, so that one huge transaction does not hold memory for good.
  if (runs.capacity() > 4096) runs = std::vector<OpenRun>();
  runs.clear();
  spilled_runs = 0;
  blocks.clear();
  spills.clear();
}

void Collector::OpenTransaction::drop_rows_of(uint32_t table) {
  const auto is_dropped = [table](const OpenRun& rows) { return rows.table == table; };
  spilled_runs -= static_cast<size_t>(std::ranges::count_if(std::span(runs).first(spilled_runs), is_dropped));
  std::erase_if(runs, is_dropped);
}

void Collector::recycle(Batch& finished) {
  for (auto& table : finished.tables) spare_runs_.give(std::move(table.runs));
}

[[gnu::flatten]] void Collector::drain() {
  read_at_ = std::chrono::steady_clock::now();
  for (const auto& [block, from, to] : log_.read()) {
    const bool held = !filling_->blocks.empty() && filling_->blocks.back() == block;
    if (!held && from < to) {
      filling_->blocks.push_back(block);
      filling_->block_bytes += block->size;
    }
    for (size_t i = from; i < to; ++i) take(block->entry(i));
  }
}

SeenAt Collector::oldest_row() {
  if (!oldest_open_) {
    oldest_open_ = kNoRow;
    for (const uint32_t partition : active_) {
      const OpenTransaction& open = open_[partition];
      if (!open.runs.empty()) oldest_open_ = std::min(*oldest_open_, open.first_seen);
    }
  }
  return std::min(filling_->oldest_row, *oldest_open_);
}

void Collector::take(const Entry& entry) {
  if (entry.kind > EntryKind::kRemove) {
    // An end may follow every row, so it is handled here. The rarer events go to a function that is not inlined.
    if (entry.kind != EntryKind::kEnd) {
      take_event(entry);
    } else if (entry.has_position || entry.attached<Completion>() != nullptr) {
      filling_->ends.push_back({&entry, filling_->range.to});
    }
    if (entry.txn_end) {
      if (!open_[entry.partition].runs.empty()) note_per_row(entry);
      end_transaction(open_[entry.partition]);
      ++filling_->range.to;
    }
    return;
  }
  STARSINK_DEBUG_ASSERT(entry.layout < table_of_layout_.size() && entry.partition < open_.size());
  const uint32_t table = table_of_layout_[entry.layout];
  OpenTransaction& open = open_[entry.partition];
  if (entry.txn_end) {
    if (!open.runs.empty()) end_transaction(open);
    note_per_row(entry);
    add({&entry, 1, table});
    ++filling_->range.to;
  } else {
    hold(entry, table);
  }
}

[[gnu::noinline]] void Collector::take_event(const Entry& entry) {
  switch (entry.kind) {
    case EntryKind::kLayout: {
      const RowLayout* layout = dictionary_.layouts.emplace_back(entry.attached<const RowLayout>());
      const auto [found, is_new] = table_indexes_.emplace(layout->table, tables_.size());
      if (is_new) tables_.push_back({.shared = layout->table});
      table_of_layout_.push_back(found->second);
      dictionary_.changes_before.push_back(dictionary_.changes.size());
      break;
    }
    case EntryKind::kPartition:
      dictionary_.partitions.emplace_back(entry.text());
      open_.emplace_back();
      break;
    case EntryKind::kAlter:
      filling_->steps.push_back(
          {filling_->range.to, dictionary_.layouts[entry.layout]->table, entry.attached<const SchemaChange>()});
      dictionary_.changes.push_back(filling_->steps.back());
      if (!std::holds_alternative<DropTable>(*entry.attached<const SchemaChange>())) break;
      oldest_open_.reset();
      for (const uint32_t partition : active_) open_[partition].drop_rows_of(table_of_layout_[entry.layout]);
      break;
    case EntryKind::kAbort:
      open_[entry.partition].clear();
      oldest_open_.reset();
      break;
    case EntryKind::kTruncate:
      open_[entry.partition].drop_rows_of(table_of_layout_[entry.layout]);
      hold(entry, kNoTable);
      break;
    default:
      hold(entry, kNoTable);
  }
}

void Collector::hold(const Entry& entry, uint32_t table) {
  OpenTransaction& open = open_[entry.partition];
  if (open.runs.empty()) {
    open.first_place = entry.place;
    open.first_seen = read_at_;
    if (oldest_open_ == kNoRow) oldest_open_ = read_at_;
    if (!std::exchange(open.is_active, true)) active_.push_back(entry.partition);
  }
  open.runs.emplace_back() = {&entry, 1, table};
  STARSINK_DEBUG_ASSERT(!filling_->blocks.empty());
  const size_t block = filling_->blocks.size() - 1;
  if (open.blocks.empty() || open.blocks.back() != block) open.blocks.push_back(block);
}

void Collector::end_transaction(OpenTransaction& open) {
  if (!open.runs.empty()) filling_->oldest_row = std::min(filling_->oldest_row, open.first_seen);
  for (size_t i = 0; i < open.runs.size(); ++i) {
    const OpenRun& rows = open.runs[i];
    if (rows.table == kNoTable) {
      filling_->events.push_back({rows.first, filling_->range.to});
      if (rows.first->kind == EntryKind::kTruncate)
        filling_->steps.push_back({filling_->range.to, dictionary_.layouts[rows.first->layout]->table});
    } else if (i < open.spilled_runs) {
      tables_[rows.table].runs.push_back({rows.first, filling_->range.to, rows.count});
      tables_[rows.table].mixed_layouts = true;
    } else {
      add(rows);
    }
  }
  for (auto& spill : open.spills) {
    if (std::ranges::find(filling_->spills, spill) == filling_->spills.end())
      filling_->spills.push_back(std::move(spill));
  }
  open.clear();
}

void Collector::note_per_row(const Entry& end) {
  if (end.per_row == per_row_) [[likely]]
    return;
  per_row_ = end.per_row;
  filling_->per_row_bounds.push_back(filling_->range.to);
}

void Collector::add(const OpenRun& rows) {
  FillingTable& table = tables_[rows.table];
  const Entry& entry = *rows.first;
  if (table.runs.empty()) {
    table.runs = spare_runs_.take();
    if (table.runs.capacity() < table.last_size) table.runs.reserve(table.last_size + table.last_size / 8);
    table.layout = entry.layout;
    filling_->oldest_row = std::min(filling_->oldest_row, read_at_);
  }
  if (table.layout != entry.layout || entry.kind != EntryKind::kUpsert) table.mixed_layouts = true;
  table.runs.emplace_back() = {&entry, filling_->range.to, 1, entry.text_distance, entry.text_size};
}

std::unique_ptr<Batch> Collector::seal() {
  auto sealed = std::exchange(filling_, std::make_unique<Batch>());
  filling_->range = {sealed->range.to, sealed->range.to};
  per_row_ = false;
  oldest_open_.reset();
  spare_runs_.age();
  for (auto& table : tables_) {
    table.last_size = table.runs.size();
    if (table.runs.empty()) continue;
    STARSINK_ASSERT(table.runs.front().txn >= sealed->range.from && table.runs.back().txn < sealed->range.to);
    sealed->tables.push_back({table.shared, std::exchange(table.runs, {}), std::exchange(table.mixed_layouts, false)});
  }

  release_idle_partitions();
  // The next batch also refers to the blocks that hold rows of open transactions, in the same order.
  std::vector<size_t> kept;
  for (const uint32_t partition : active_) std::ranges::copy(open_[partition].blocks, std::back_inserter(kept));
  std::ranges::sort(kept);
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  STARSINK_ASSERT(kept.empty() || kept.back() < sealed->blocks.size());
  for (const size_t block : kept) {
    filling_->blocks.push_back(sealed->blocks[block]);
    filling_->block_bytes += sealed->blocks[block]->size;
  }
  for (const uint32_t partition : active_) {
    for (size_t& block : open_[partition].blocks)
      block = static_cast<size_t>(std::ranges::lower_bound(kept, block) - kept.begin());
  }
  return sealed;
}

void Collector::release_idle_partitions() {
  std::erase_if(active_, [this](uint32_t partition) {
    if (!open_[partition].runs.empty()) return false;
    open_[partition] = {};
    return true;
  });
}

void Collector::spill_if_crowded() {
  if (filling_->block_bytes < log_.limit() / 8 * 3) return;
  // The blocks are released below, so no ended transaction may point into them.
  STARSINK_ASSERT(filling_->range.from == filling_->range.to);
  for (const uint32_t partition : active_) spill(open_[partition]);
  filling_->blocks.clear();
  filling_->block_bytes = 0;
}

/// Writes each table's rows as runs of entries followed by their texts.
void Collector::spill(OpenTransaction& open) {
  STARSINK_ASSERT(open.spilled_runs <= open.runs.size());
  std::vector<OpenRun> rows(open.runs.begin() + static_cast<ptrdiff_t>(open.spilled_runs), open.runs.end());
  std::ranges::stable_sort(rows, {}, &OpenRun::table);
  open.runs.resize(open.spilled_runs);
  // Otherwise each of many transactions could keep an index as large as the buffer's.
  if (open.runs.capacity() > 4 * open.runs.size()) open.runs.shrink_to_fit();

  std::vector<Entry> entries;
  std::vector<std::string_view> pieces;
  for (size_t next = 0; next < rows.size();) {
    const uint32_t table = rows[next].table;
    const size_t most = table == kNoTable ? 1 : EntryRun::kMaxCount;
    size_t text_bytes = 0;
    entries.clear();
    pieces.resize(1);
    for (; next < rows.size() && rows[next].table == table && entries.size() < most && text_bytes < kSpilledRunBytes;
         ++next) {
      entries.push_back(*rows[next].first);
      text_bytes += pieces.emplace_back(rows[next].first->text()).size();
    }
    const size_t index_bytes = entries.size() * sizeof(Entry);
    for (size_t i = 0, text_at = index_bytes; i < entries.size(); text_at += entries[i++].text_size) {
      entries[i].text_distance = static_cast<int32_t>(text_at - i * sizeof(Entry));
    }
    pieces.front() = {reinterpret_cast<const char*>(entries.data()), index_bytes};

    auto file = spill_file_.lock();
    if (!file || file->room() < index_bytes + text_bytes) {
      const size_t capacity = file ? std::min(2 * file->capacity(), kLargestSpillFileBytes) : kFirstSpillFileBytes;
      file = std::make_shared<SpillFile>(context_.config.spill_directory, std::max(capacity, index_bytes + text_bytes));
      spill_file_ = file;
    }
    if (open.spills.empty() || open.spills.back() != file) open.spills.push_back(file);
    open.runs.push_back(
        {reinterpret_cast<const Entry*>(file->append(pieces)), static_cast<uint32_t>(entries.size()), table});
    context_.count([&](Stats& stats) { stats.spilled_bytes += index_bytes + text_bytes; });
  }
  open.spilled_runs = open.runs.size();
  open.blocks.clear();
}

void Collector::abandon_open() {
  oldest_open_.reset();
  for (const uint32_t partition : active_) open_[partition].clear();
}

std::vector<std::string> Collector::open_transactions() const {
  std::vector<std::string> places;
  for (size_t partition = 0; partition < open_.size(); ++partition) {
    if (!open_[partition].runs.empty())
      places.push_back(context_.describe(dictionary_.partitions[partition], open_[partition].first_place));
  }
  return places;
}

bool Collector::has_open_row(const SharedTable& table, const std::function<bool(const Entry&)>& test) const {
  const auto passes = [&](const Entry& row) { return row.kind != EntryKind::kRemove && test(row); };
  const auto has_one = [&](const OpenRun& rows) {
    return rows.table != kNoTable && tables_[rows.table].shared == &table &&
           std::ranges::any_of(std::span(rows.first, rows.count), passes);
  };
  return std::ranges::any_of(active_,
                             [&](uint32_t partition) { return std::ranges::any_of(open_[partition].runs, has_one); });
}

}  // namespace starsink::sink
