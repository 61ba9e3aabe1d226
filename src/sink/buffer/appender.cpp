#include "sink/buffer/appender.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/plain_text.h"
#include "base/text.h"
#include "config/table_settings.h"
#include "starrocks/catalog.h"
#include "starrocks/ddl.h"

namespace starsink::sink {
namespace {

/// Rows with more patterns of missing columns than this share a layout, and are filled in as they are sent.
constexpr size_t kMaxExactLayouts = 64;
constexpr size_t kMaxNoteBytes = 60'000;

Entry entry_from(const LogTags& origin, EntryKind kind) {
  Entry entry{.place = origin.place, .kind = kind, .txn_end = origin.txn_end, .per_row = origin.per_row};
  entry.partition = origin.partition;
  return entry;
}

void demand_deletes(const OpenTable& table) {
  if (table.schema()->model != TableModel::kPrimaryKey) {
    table.refuse("only a primary-key table can delete a row; give it a primary-key, or set deletes: ignore");
  }
  if (table.condition_column) {
    table.refuse("the server fails a load that has both a merge condition and a delete; set deletes: ignore");
  }
}

void demand_condition(const OpenTable& table, const RowReader& row) {
  if (table.condition_column && row.values[*table.condition_column].empty()) {
    table.refuse(fmt::format("the row lacks its merge condition column {}; give it a value",
                             printable(table.shared.settings.merge_condition)));
  }
}

}  // namespace

uint32_t Appender::partition(std::string_view name) {
  if (const auto known = partitions_.find(name); known != partitions_.end()) return known->second;
  if (partitions_.size() == kMaxPartitions || name.size() > kMaxNoteBytes || !is_json_string(json_string(name))) {
    throw Error(ErrorKind::kUsage,
                fmt::format("partition '{}': a writer takes {} partitions, named in up to {} bytes of UTF-8",
                            printable(name), kMaxPartitions, kMaxNoteBytes));
  }
  log_.append(entry_from({}, EntryKind::kPartition), name);
  return partitions_.emplace(name, partitions_.size()).first->second;
}

[[gnu::always_inline]] inline void Appender::publish_row(OpenTable& table, const Entry& entry, size_t text_size) {
  if (config_.max_transaction_bytes != 0) [[unlikely]]
    count_open_bytes(entry, text_size);
  log_.publish(table.extent, entry, text_size);
}

void Appender::count_open_bytes(const Entry& entry, size_t text_size) {
  // The delete of a changed key is in the log already, and must not be left without its update.
  const bool completes_move = entry.moved && entry.kind == EntryKind::kUpdate;
  if (!completes_move && all_open_bytes_ + text_size > config_.max_transaction_bytes) {
    throw Error(ErrorKind::kConfig,
                fmt::format("this row takes the open source transactions past {} bytes, which is "
                            "sink.transaction.multi-table.max-txn-bytes; raise that, or set it to 0",
                            config_.max_transaction_bytes));
  }
  if (entry.txn_end) return forget_open_bytes(entry.partition);
  open_bytes_[entry.partition] += text_size;
  all_open_bytes_ += text_size;
}

void Appender::forget_open_bytes(uint32_t partition) {
  if (open_bytes_.empty()) return;
  if (const auto counted = open_bytes_.extract(partition)) all_open_bytes_ -= counted.mapped();
}

void Appender::upsert(OpenTable& table, const Row& row, const LogTags& origin) {
  if (row.is_cells()) {
    row_.read(table, row, RowReader::Depth::kWholeRow);
    append_upsert(table, origin, {});
  } else if (!config_.validate_rows && table.keys->columns().empty() && !table.has_optional_columns &&
             table.takes_all_columns) {
    if (!table.upsert_layout) table.upsert_layout = layout_listing(table, {}, true);
    append_verbatim(table, row.json(), {}, *table.upsert_layout, origin);
  } else if (!upsert_plain(table, table.usual_form, row.json(), origin)) {
    parse_and_upsert(table, row, origin);
  }
}

bool Appender::upsert_plain(OpenTable& table, const RowTemplate& form, std::string_view json, const LogTags& origin) {
  if (!row_.read_plain(table, form, json)) return false;
  append_verbatim(table, json, row_.key, form.layout(), origin);
  return true;
}

[[gnu::always_inline]] inline void Appender::append_verbatim(OpenTable& table, std::string_view json, const Key& key,
                                                             uint32_t layout, const LogTags& origin) {
  *put_bytes(log_.reserve(table.extent, json.size() + 1), json) = '\n';
  Entry entry = entry_from(origin, EntryKind::kUpsert);
  entry.key = key;
  entry.layout = layout;
  publish_row(table, entry, json.size() + 1);
}

void Appender::parse_and_upsert(OpenTable& table, const Row& row, const LogTags& origin) {
  // The one copy is made first, since the parser needs its padding.
  char* copy = log_.reserve(table.extent, row.json().size() + 1);
  *put_bytes(copy, row.json()) = '\n';
  row_.read(table, row, RowReader::Depth::kWholeRow, copy);
  append_upsert(table, origin, row.json());
  RowTemplate& usual = table.usual_form;
  if (row_.verbatim && !(usual.is_for(table.schema()) && usual.has_columns(row_.order)))
    make_form(table, row_.order, RowTemplate::Spelling::kAny, usual);
}

bool Appender::make_form(OpenTable& table, std::span<const RowTemplate::Field> fields, RowTemplate::Spelling spelling,
                         RowTemplate& form) {
  row_.values.assign(table.columns().size(), {});
  for (const auto& field : fields) {
    if (!table.columns().at(field.column).writable || !row_.values[field.column].empty()) return false;
    row_.values[field.column] = kNull;
  }
  const auto lacks = [&](size_t column) { return row_.values[column].empty(); };
  for (size_t column = 0; column < row_.values.size(); ++column) {
    if (lacks(column) && (table.columns()[column].required || column == table.condition_column)) return false;
  }
  if (fields.empty() || std::ranges::any_of(table.keys->columns(), lacks)) return false;
  form.assign(table.schema(), fields, spelling, upsert_layout(table));
  return true;
}

/// `copied_json`, if not empty, has been copied into the room last reserved.
void Appender::append_upsert(OpenTable& table, const LogTags& origin, std::string_view copied_json) {
  row_.demand_required_columns(table);
  demand_condition(table, row_);
  const size_t layouts_before = layouts_.size();
  Entry entry = entry_from(origin, EntryKind::kUpsert);
  entry.key = row_.key;
  entry.layout = upsert_layout(table);
  // Publishing a new layout may leave the block that holds the copy.
  if (row_.verbatim && !copied_json.empty() && layouts_.size() == layouts_before) {
    publish_row(table, entry, copied_json.size() + 1);
  } else {
    append_values(table, row_, entry);
  }
}

void Appender::remove(OpenTable& table, const Row& key, const LogTags& origin) {
  demand_deletes(table);
  row_.read(table, key, RowReader::Depth::kKeyOnly);
  append_remove(table, row_, origin, false);
}

void Appender::append_remove(OpenTable& table, RowReader& key, const LogTags& origin, bool moved) {
  // A delete passes the server's NOT NULL checks like any row.
  for (size_t i = 0; i < key.values.size(); ++i) {
    const Column& column = *table.columns()[i].column;
    if (!column.key && !column.nullable && !column.generated) key.values[i] = filler(column.type);
    // So does what a load expression makes of its input.
    if (column.input_only) key.values[i] = "0";
  }
  if (!table.remove_layout) {
    table.remove_layout = layout_listing(table, [&](size_t i) { return table.columns()[i].column->key; }, true);
  }
  Entry entry = entry_from(origin, EntryKind::kRemove);
  entry.key = key.key;
  entry.layout = *table.remove_layout;
  entry.moved = moved;
  append_values(table, key, entry, R"("__op":1,)");
}

void Appender::update(OpenTable& table, const Row* old_key, const Row& row, const LogTags& origin) {
  if (!table.schema()->keyed()) table.refuse("a table without a key cannot update a row; give it a primary-key");
  // The key that finds the stored row must be whole.
  old_key_.read(table, old_key != nullptr ? *old_key : row, RowReader::Depth::kKeyOnly);
  row_.read(table, row, RowReader::Depth::kWholeRow);
  demand_condition(table, row_);
  const bool moved = old_key_.key != row_.key;
  if (moved) demand_deletes(table);

  bool complete = true;
  for (size_t i = 0; i < row_.values.size(); ++i)
    complete = complete && (!row_.values[i].empty() || table.columns()[i].column->generated);
  if (moved) append_remove(table, old_key_, {origin.partition, false, origin.place}, true);
  if (table.shared.partial() && !moved) {
    append_upsert(table, origin, {});
    return;
  }
  // Even a complete row stays an update, as the table may have gained a column whose value it must keep.
  Entry entry = entry_from(origin, EntryKind::kUpdate);
  entry.key = row_.key;
  entry.layout = layout_listing(table, [](size_t) { return true; }, complete);
  entry.moved = moved;
  append_values(table, row_, entry);
}

void Appender::append_values(OpenTable& table, const RowReader& row, const Entry& entry, std::string_view last_field) {
  size_t most = last_field.size() + 2;
  for (size_t i = 0; i < row.values.size(); ++i) {
    if (!row.values[i].empty()) most += table.columns()[i].label.size() + row.values[i].size() + 1;
  }
  char* const start = log_.reserve(table.extent, std::max<size_t>(most, 3));
  char* out = put_bytes(start, "{");
  for (size_t i = 0; i < row.values.size(); ++i) {
    if (row.values[i].empty()) continue;
    out = put_bytes(put_bytes(out, table.columns()[i].label), row.values[i]);
    *out++ = ',';
  }
  out = put_bytes(out, last_field);
  out = put_bytes(out[-1] == ',' ? out - 1 : out, "}\n");
  publish_row(table, entry, static_cast<size_t>(out - start));
}

uint32_t Appender::upsert_layout(OpenTable& table) {
  bool same = table.upsert_layout.has_value();
  if (same && table.has_optional_columns) {
    const Layout& last = layouts_[*table.upsert_layout];
    for (size_t i = 0; same && i < last.listed.size(); ++i) {
      same = !table.columns()[i].optional || last.listed[i] != row_.values[i].empty();
    }
  }
  if (!same) {
    const bool exact = table.layouts.size() < kMaxExactLayouts;
    const auto lists = [&](size_t i) {
      return !row_.values[i].empty() || (!exact && !starrocks::is_computed(*table.columns()[i].column));
    };
    table.upsert_layout = layout_listing(table, lists, exact);
  }
  return *table.upsert_layout;
}

uint32_t Appender::layout_listing(OpenTable& table, const std::function<bool(size_t)>& lists_optional, bool exact) {
  std::pair<std::vector<bool>, bool> shape({}, exact);
  for (const auto& facts : table.columns()) {
    shape.first.push_back(!facts.column->generated &&
                          (!facts.optional || (lists_optional && lists_optional(shape.first.size()))));
  }
  if (const auto known = table.layouts.find(shape); known != table.layouts.end()) return known->second;

  log_.reserve(0);
  Entry entry = entry_from({}, EntryKind::kLayout);
  entry.attach(&layouts_.emplace_back(Layout{&table.shared, table.schema(), shape.first, exact}));
  log_.publish(entry, 0);
  return table.layouts[shape] = static_cast<uint32_t>(layouts_.size() - 1);
}

void Appender::truncate(OpenTable& table, const LogTags& origin) {
  Entry entry = entry_from(origin, EntryKind::kTruncate);
  entry.layout = layout_listing(table, {}, true);
  log_.append(entry);
  if (origin.txn_end) forget_open_bytes(origin.partition);
}

void Appender::alter(OpenTable& table, const SchemaChange& change) {
  const auto* add = std::get_if<AddColumn>(&change);
  if (add != nullptr && !config::takes_column(table.shared.settings, add->column.name)) return;
  auto after = std::make_shared<const TableSchema>(starrocks::changed(*table.schema(), change));
  if (after->columns == table.schema()->columns) return;

  Entry entry = entry_from({}, EntryKind::kAlter);
  entry.layout = layout_listing(table, {}, true);
  entry.attach(&changes_.emplace_back(change));
  log_.append(entry);
  table.make(change, std::move(after));
}

void Appender::end(uint32_t partition, const std::optional<Position>& position, Completion done, bool per_row) {
  const std::string_view note = position ? std::string_view(position->note) : std::string_view();
  if (note.size() > kMaxNoteBytes || (plain_prefix(note) < note.size() && !is_json_string(json_string(note)))) {
    throw Error(ErrorKind::kUsage,
                fmt::format("a position's note must be UTF-8 text of up to {} bytes", kMaxNoteBytes));
  }
  Entry entry = entry_from({.partition = partition, .txn_end = true, .per_row = per_row}, EntryKind::kEnd);
  entry.has_position = position.has_value();
  entry.key.low = position ? position->offset : 0;
  put_bytes(log_.reserve(note.size()), note);
  if (done) entry.attach(new Completion(std::move(done)));
  log_.publish(entry, note.size());
  forget_open_bytes(partition);
}

void Appender::abort(uint32_t partition) {
  log_.append(entry_from({partition}, EntryKind::kAbort));
  forget_open_bytes(partition);
}

void Appender::reject(std::string_view reason, std::string_view text, const LogTags& origin) {
  log_.append(entry_from({origin.partition, false, origin.place}, EntryKind::kReject), reason);
  if (!text.empty()) log_.append(entry_from({origin.partition, false, origin.place}, EntryKind::kUnread), text);
  if (origin.txn_end) end(origin.partition, std::nullopt, {});
}

}  // namespace starsink::sink
