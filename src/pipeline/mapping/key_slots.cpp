#include "pipeline/mapping/key_slots.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "pipeline/state/scratch_map.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kLeastKeyMemory = size_t{256} << 10;
constexpr size_t kMostKeyMemory = size_t{8} << 20;
/// Rows that are remembered to find collisions are forgotten at this size.
constexpr uint64_t kMostOwnerBytes = uint64_t{1} << 30;
/// A search through the open transaction gives up at this size.
constexpr uint64_t kMostSearchedBytes = uint64_t{1} << 20;
/// Deferred rows move to the map in blocks of this size.
constexpr size_t kDeferredBlockBytes = 4096;

struct DeferredHeader {
  uint64_t epoch = 0;
  uint64_t written_at = 0;
  uint64_t size = 0;
  uint32_t key_size = 0;
  uint32_t inserted = 0;
};

struct SlotHeader {
  uint64_t scope = 0;
  uint64_t opened_at = 0;
  uint64_t saved_at = 0;
  uint16_t rows = 0;
  uint16_t past = 0;
  uint16_t complete = 0;
  uint16_t has_former = 0;
};

struct KnownRowHeader {
  uint64_t owner = 0;
  uint64_t birth = 0;
  uint64_t values_size = 0;
  uint32_t origin_size = 0;
  uint32_t arrival = 0;
};

template <typename Plain>
void append_plain(std::string& out, const Plain& plain) {
  out.append(reinterpret_cast<const char*>(&plain), sizeof plain);
}

template <typename Plain>
Plain take_plain(std::string_view& bytes) {
  Plain plain{};
  std::memcpy(&plain, bytes.data(), sizeof plain);
  bytes.remove_prefix(sizeof plain);
  return plain;
}

uint64_t epoch_of(std::string_view id) { return take_plain<uint64_t>(id); }

void append_known_row(std::string& out, const KnownRow& row) {
  append_plain(out, KnownRowHeader{row.owner, row.birth, row.values.bytes.size(),
                                   static_cast<uint32_t>(row.origin.bytes.size()), static_cast<uint32_t>(row.arrival)});
  out.append(row.values.bytes).append(row.origin.bytes);
}

KnownRow take_known_row(std::string_view& bytes) {
  const auto header = take_plain<KnownRowHeader>(bytes);
  KnownRow row{.owner = header.owner, .birth = header.birth, .arrival = static_cast<KnownRow::Arrival>(header.arrival)};
  row.values.bytes = bytes.substr(0, header.values_size);
  row.origin.bytes = bytes.substr(header.values_size, header.origin_size);
  bytes.remove_prefix(header.values_size + header.origin_size);
  return row;
}

SlotHeader read_slot(std::string_view bytes, KeySlot& slot) {
  const auto header = take_plain<SlotHeader>(bytes);
  for (uint32_t i = 0; i < header.rows; ++i) slot.rows.push_back(take_known_row(bytes));
  if (header.has_former != 0) slot.former = take_known_row(bytes);
  for (uint32_t i = 0; i < header.past; ++i) slot.past.push_back(take_plain<KeySlot::Departure>(bytes));
  slot.complete = header.complete != 0;
  return header;
}

/// Turns the rows of an earlier scope, which are stored under `key` by now, into what a new scope knows.
void settle_slot(KeySlot& slot, Cells key) {
  for (KnownRow& row : slot.rows) {
    row.arrival = KnownRow::Arrival::kStayed;
    if (row.is_partial()) row.origin = PackedRow(key);
  }
  slot.former.reset();
  // Without its key in the source, a row cannot be told from a repeat of itself. So it serves only as a hint.
  slot.complete = !slot.rows.empty() && slot.rows.back().owner != 0;
  if (slot.complete || slot.rows.empty()) return;
  slot.former = std::move(slot.rows.back());
  slot.rows.clear();
}

}  // namespace

bool KeySlot::has_rivals() const {
  if (rows.size() < 2) return false;
  return std::ranges::count(rows, KnownRow::Arrival::kRival, &KnownRow::arrival) > 0 ||
         std::ranges::count_if(rows, [](const KnownRow& row) { return row.owner != 0; }) > 1;
}

void KeySlot::note_departure(Departure departure) {
  const auto is_known = [&](const Departure& other) {
    return other.owner == departure.owner && other.birth == departure.birth;
  };
  if ((departure.owner == 0 && departure.birth == 0) || std::ranges::any_of(past, is_known)) return;
  if (past.size() == kMostRowsInSlot) past.erase(past.begin());
  past.push_back(departure);
}

void KeySlots::end_transaction() {
  started_at_ = 0;
  transaction_mark_.reset();
  emptied_.clear();
  flushed_ = false;
}

void KeySlots::end_scope() {
  for (const Deferring& each : deferring_) skip(*each.target);
  deferring_.clear();
  deferred_.clear();
  deferred_blocks_ = 0;
  if (!map_) return;
  map_.reset();
  followed_.clear();
}

void KeySlots::distrust() {
  if (transaction_mark_) subtask_.keys.aborted_at = subtask_.keys.clock;
}

void KeySlots::forget(Target& target, bool emptied) {
  target.keys.epoch = 0;
  if (emptied && std::ranges::count(emptied_, &target) == 0) emptied_.push_back(&target);
}

void KeySlots::open_scope() {
  KeyMemory& memory = subtask_.keys;
  const Config& config = subtask_.job.settings().sink;
  const size_t limit = std::clamp(config.buffer_size / 8, kLeastKeyMemory, kMostKeyMemory);
  if (!memory.rows || memory.rows->size() > (memory.has_owners ? kMostOwnerBytes : limit / 4)) {
    // The open scopes of other partitions go on with the old map.
    if (memory.rows.use_count() > 1) memory.rows->release_memory();
    memory.rows = std::make_shared<ScratchMap>(limit, config.spill_directory);
  }
  map_ = memory.rows;
  scope_ = started_at_;
  scope_mark_ = map_->size();
}

void KeySlots::follow_schema(Target& target) {
  TargetKeys& keys = target.keys;
  if (keys.epoch != 0 && keys.generation == target.generation) return;
  std::vector<std::string> names;
  for (const Column& column : target.schema().columns) names.push_back(column.name);
  const bool keeps_indexes = std::ranges::mismatch(keys.columns, names).in1 == keys.columns.end();
  if (keys.epoch == 0 || !keeps_indexes) keys.epoch = ++subtask_.keys.clock;
  keys.columns = std::move(names);
  keys.generation = target.generation;
}

void KeySlots::defer(const std::shared_ptr<Target>& target, Cells row, size_t key_size, bool inserted) {
  follow_schema(*target);
  auto known = std::ranges::find(deferring_, target, &Deferring::target);
  if (known == deferring_.end()) known = deferring_.insert(known, {target});
  known->has_inserts = known->has_inserts || inserted;
  append_plain(deferred_, DeferredHeader{target->keys.epoch, started_at_, PackedRow::size_of(row),
                                         static_cast<uint32_t>(key_size), inserted});
  PackedRow::append(deferred_, row);
  if (deferred_.size() < kDeferredBlockBytes) return;
  if (!map_) open_scope();
  map_->put(block_id(deferred_blocks_++), deferred_);
  deferred_.clear();
  if (deferred_.capacity() > 4 * kDeferredBlockBytes) deferred_.shrink_to_fit();
}

bool KeySlots::has_deferred_insert(const Target& target) const {
  return std::ranges::any_of(deferring_,
                             [&](const Deferring& each) { return each.has_inserts && each.target.get() == &target; });
}

/// No slot's id is like it, since no target has the epoch 0.
std::string KeySlots::block_id(uint64_t block) const {
  std::string id;
  append_plain(id, std::array<uint64_t, 3>{0, scope_, block});
  return id;
}

void KeySlots::record_deferred() {
  const std::vector<Deferring> targets = std::exchange(deferring_, {});
  for (const Deferring& each : targets) {
    followed_.push_back(each.target);
    if (each.target->table) follow_schema(*each.target);
  }
  const uint64_t blocks = std::exchange(deferred_blocks_, 0);
  for (uint64_t block = 0; block < blocks; ++block)
    record_rows(std::string(map_->find(block_id(block)).value()), targets);
  record_rows(deferred_, targets);
  deferred_.clear();
}

void KeySlots::record_rows(std::string_view bytes, const std::vector<Deferring>& targets) {
  while (!bytes.empty()) {
    const auto header = take_plain<DeferredHeader>(bytes);
    KnownRow row;
    row.values.bytes = bytes.substr(0, header.size);
    bytes.remove_prefix(header.size);
    const auto found =
        std::ranges::find(targets, header.epoch, [](const Deferring& each) { return each.target->keys.epoch; });
    if (found == targets.end() || !found->target->table) continue;
    const std::vector<Cell> cells = row.values.cells();
    KeySlot slot = read(*found->target, Cells(cells).first(header.key_size), header.written_at);
    if (header.inserted != 0) {
      row.arrival = KnownRow::Arrival::kInserted;
      row.birth = std::hash<std::string>()(row.values.bytes);
      std::erase_if(slot.rows, [&](const KnownRow& other) { return other.birth == row.birth; });
      if (slot.rows.size() == kMostRowsInSlot) slot.rows.erase(slot.rows.begin());
    } else {
      slot.rows.clear();
      slot.former.reset();
      slot.complete = true;
    }
    slot.rows.push_back(std::move(row));
    header.written_at == started_at_ ? save(slot) : write(slot);
  }
}

KeySlot KeySlots::load(const std::shared_ptr<Target>& target, Cells key) {
  if (!map_) open_scope();
  if (std::ranges::count(deferring_, target, &Deferring::target) > 0) record_deferred();
  if (!follows(*target)) followed_.push_back(target);
  follow_schema(*target);
  return read(*target, key, started_at_);
}

KeySlot KeySlots::read(const Target& target, Cells key, uint64_t opened_at) {
  KeySlot slot{.opened_at = opened_at};
  append_plain(slot.id, target.keys.epoch);
  for (const Cell& cell : key) {
    append_comparable(slot.id, target.schema().columns[cell.column].type, cell.value.view());
    slot.id += '\xfe';  // No UTF-8 text has this byte.
  }
  const auto bytes = map_->find(slot.id);
  if (!bytes) return slot;
  const SlotHeader header = read_slot(*bytes, slot);
  slot.is_current = header.scope == scope_;
  if (slot.is_current) {
    slot.opened_at = header.opened_at;
  } else if (header.saved_at > std::max(target.keys.unrecorded_at, subtask_.keys.aborted_at)) {
    settle_slot(slot, key);
  } else {
    return {.id = std::move(slot.id), .opened_at = opened_at};
  }
  return slot;
}

void KeySlots::save(const KeySlot& slot) {
  if (!transaction_mark_) transaction_mark_ = map_->size();
  write(slot);
}

void KeySlots::write(const KeySlot& slot) {
  buffer_.clear();
  append_plain(buffer_, SlotHeader{scope_, slot.opened_at, subtask_.keys.clock, static_cast<uint16_t>(slot.rows.size()),
                                   static_cast<uint16_t>(slot.past.size()), slot.complete, slot.former.has_value()});
  for (const KnownRow& row : slot.rows) append_known_row(buffer_, row);
  if (slot.former) append_known_row(buffer_, *slot.former);
  for (const KeySlot::Departure& departure : slot.past) append_plain(buffer_, departure);
  map_->put(slot.id, buffer_);
}

bool KeySlots::may_have_written(const Target& target, const std::function<bool(const PackedRow&)>& test) {
  if (!transaction_mark_) return false;
  if (map_->size() - *transaction_mark_ > kMostSearchedBytes) return true;
  return map_->any_since(*transaction_mark_, [&](std::string_view id, std::string_view /*version*/) {
    if (epoch_of(id) != target.keys.epoch) return false;
    KeySlot slot;
    read_slot(map_->find(id).value(), slot);
    return std::ranges::any_of(slot.rows, [&](const KnownRow& row) { return test(row.values); });
  });
}

std::optional<std::pair<std::shared_ptr<Target>, KnownRow>> KeySlots::find_rivals() {
  std::optional<std::pair<std::shared_ptr<Target>, KnownRow>> found;
  if (!map_) return found;
  map_->any_since(scope_mark_, [&](std::string_view id, std::string_view version) {
    const uint64_t epoch = epoch_of(id);
    if (epoch == 0) return false;
    const auto header = take_plain<SlotHeader>(version);
    if (header.scope != scope_ || header.rows < 2) return false;
    KeySlot slot;
    read_slot(map_->find(id).value(), slot);
    const auto target = std::ranges::find(followed_, epoch, [](const auto& each) { return each->keys.epoch; });
    if (slot.has_rivals() && target != followed_.end()) found.emplace(*target, slot.rows.back());
    return found.has_value();
  });
  return found;
}

std::optional<PackedRow> KeySlots::peek(const Target& target, Cells values, Writer::Match match) {
  if (std::ranges::count(emptied_, &target) > 0) return std::nullopt;
  const auto stored = subtask_.writer.find_row(*target.table, values, match);
  if (!stored) return std::nullopt;
  PackedRow row;
  for (size_t column = 0; column < stored->size(); ++column) {
    if (!(*stored)[column].empty()) row.add(column, (*stored)[column]);
  }
  return row;
}

std::optional<PackedRow> KeySlots::look_up(const Target& target, Cells values, Writer::Match match) {
  if (!std::exchange(flushed_, true)) subtask_.writer.flush();
  return peek(target, values, match);
}

}  // namespace starsink::pipeline
