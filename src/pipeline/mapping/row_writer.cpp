#include "pipeline/mapping/row_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "pipeline/state/dead_letter.h"

namespace starsink::pipeline {
namespace {

void call_writer(const auto& call) {
  try {
    call();
  } catch (const Error& error) {
    throw RefusedByWriter(error);
  }
}

void start_row(RowBuffer& buffer, size_t column_count) {
  buffer.cells.clear();
  if (buffer.buffers.size() < column_count) buffer.buffers.resize(column_count);
}

void add_cell(RowBuffer& buffer, const EncodingPlan::Field& field, Value value) {
  buffer.cells.push_back({field.column, field.encoder.encode(value, buffer.buffers[field.column])});
}

/// Returns the value as the target would store it if it can be converted, and otherwise as it came, for the user to
/// fix. Throws kBadData for a typed value that JSON cannot hold, such as NaN.
std::string best_encoding(const TableMapping& mapping, const SourceColumn& column, Value value) {
  const Target& target = *mapping.target;
  if (const auto index = target.table ? target.schema().find(column.name) : std::nullopt) {
    values::EncoderState state = mapping.subtask.values;  // A copy, so that nothing is counted twice.
    try {
      std::string buffer;
      return std::string(make_encoder(mapping, column.type, *index, state).encode(value, buffer));
    } catch (const Error&) {
      // This may be the value that made the row bad.
    }
  }
  std::string json;
  value.append_json(json);
  return json;
}

/// Sets `lossy` if a value has no JSON text. The object then has the reason and the value's bytes in its place.
std::string object_of(const TableMapping& mapping, const Image& image, bool& lossy) {
  if (!image) return {};
  std::vector<std::string> members;
  for (size_t i = 0; i < image.values.size(); ++i) {
    const SourceColumn column = mapping.typed(image.shape->columns[i]);
    if (is_unchanged(image.values[i]) || !mapping.target->takes(column.name)) continue;
    std::string& member = members.emplace_back(json_string(column.name) + ':');
    try {
      member += best_encoding(mapping, column, image.values[i]);
    } catch (const Error& error) {
      lossy = true;
      member += R"({"error":)" + json_string(error.what()) + R"(,"hex":)";
      Value::bytes(image.values[i].view()).append_json(member);
      member += '}';
    }
  }
  return '{' + join(members, ",") + '}';
}

}  // namespace

void RowWriter::write(const ChangeTraits& traits, const SchemaHistory* history, const Tags& tags) {
  if (change_.op == Op::kDelete) return remove(tags);

  encode_row();
  std::vector<size_t>& kept = subtask_.kept_columns;
  if (change_.absent_unchanged) {
    const std::vector<size_t>& absent = plan_.omitted_columns(traits, history);
    kept.insert(kept.end(), absent.begin(), absent.end());
  }
  if (traits.omits_nulls) add_nulls(plan_.omitted_columns(traits, history));
  if (!kept.empty() && before_ != nullptr) fill_from_old_image();
  if (plan_.key_size == 0) return append(tags);

  if (traits.from_database && change_.op == Op::kUpdate && before_ == nullptr) warn_of_unseen_key();

  Writer& writer = subtask_.writer();
  const Table table = *plan_.target->table;
  // An update with every column that we know of must still keep any that the table has gained meanwhile.
  const bool keeps_others = change_.absent_unchanged && !traits.omits_only_large_values &&
                            !plan_.target->ignores_deletes() && subtask_.row.cells.size() == plan_.stored_count;
  if (kept.empty() && !keeps_others) {
    if (!plan_.target->ignores_deletes() && key_changed())
      call_writer([&] { writer.remove(table, subtask_.old_key.cells, tags); });
    call_writer([&] { writer.upsert(table, subtask_.row.cells, tags); });
  } else if (key_changed()) {
    call_writer([&] { writer.update(table, subtask_.old_key.cells, subtask_.row.cells, tags); });
  } else {
    call_writer([&] { writer.update(table, subtask_.row.cells, tags); });
  }
}

void RowWriter::remove(const Tags& tags) {
  if (plan_.target->ignores_deletes()) return subtask_.ignored_deletes.add(1);
  if (plan_.key_size == 0) refuse_keyless("a delete");
  encode_old_key();
  call_writer([&] { subtask_.writer().remove(*plan_.target->table, subtask_.old_key.cells, tags); });
}

void RowWriter::append(const Tags& tags) {
  if (change_.op == Op::kUpdate && !plan_.target->ignores_deletes()) refuse_keyless("an update");
  if (!subtask_.kept_columns.empty()) {
    throw Error(
        ErrorKind::kBadData,
        fmt::format("the source left column '{}' out as unchanged, and without a key its stored value cannot be "
                    "found. Set REPLICA IDENTITY FULL on the source table, or give the target a primary-key",
                    printable(plan_.target->schema().columns[subtask_.kept_columns.front()].name)));
  }
  call_writer([&] { subtask_.writer().upsert(*plan_.target->table, subtask_.row.cells, tags); });
}

void RowWriter::encode_row() {
  start_row(subtask_.row, plan_.column_count);
  subtask_.kept_columns.clear();
  for (const EncodingPlan::Field& field : plan_.fields) {
    const Value value = change_.after.values[field.source];
    if (is_unchanged(value)) {
      subtask_.kept_columns.push_back(field.column);
    } else {
      add_cell(subtask_.row, field, value);
    }
  }
}

void RowWriter::add_nulls(const std::vector<size_t>& columns) {
  for (const size_t column : columns) subtask_.row.cells.push_back({column, "null"});
}

void RowWriter::warn_of_unseen_key() {
  if (change_.shape().key || std::exchange(plan_.warned_of_key, true)) return;
  subtask_.job().warn_once(fmt::format(
      "{}: updates carry neither the old row nor the source's key, so the target's key is taken to be the source's. If "
      "it is not, a changed key leaves two rows: set REPLICA IDENTITY FULL on the source table",
      printable(plan_.target->name.text())));
}

void RowWriter::fill_from_old_image() {
  // A null there may only mean that the image does not hold the column.
  std::erase_if(subtask_.kept_columns, [&](size_t column) {
    const EncodingPlan::Field* field = before_->field_for(column);
    if (field == nullptr || is_blank(change_.before.values[field->source])) return false;
    add_cell(subtask_.row, *field, change_.before.values[field->source]);
    return true;
  });
  std::vector<Cell>& cells = subtask_.row.cells;
  std::sort(cells.begin(), cells.end(), [](const Cell& a, const Cell& b) { return a.column < b.column; });
}

bool RowWriter::key_changed() {
  if (before_ == nullptr) {
    const bool whole_update = change_.op == Op::kUpdate && plan_.unstable_key;
    if (whole_update) throw_lacks_key(*plan_.unstable_key);
    return false;
  }
  encode_old_key();
  const std::vector<Cell>& old_key = subtask_.old_key.cells;
  const std::vector<Cell>& row = subtask_.row.cells;
  return row.size() < old_key.size() ||
         !std::equal(
             old_key.begin(), old_key.end(), row.begin(),
             [](const Cell& a, const Cell& b) { return a.column == b.column && a.value.view() == b.value.view(); });
}

void RowWriter::encode_old_key() {
  start_row(subtask_.old_key, plan_.key_size);
  for (size_t column = 0; column < plan_.key_size; ++column) {
    const std::vector<Cell>& row = subtask_.row.cells;
    if (const EncodingPlan::Field* field = before_->field_for(column)) {
      const Value value = change_.before.values[field->source];
      if (is_blank(value)) throw_lacks_key(column);
      add_cell(subtask_.old_key, *field, value);
    } else if (after_ != nullptr && !plan_.unstable_key && column < row.size() && row[column].column == column) {
      subtask_.old_key.cells.push_back(row[column]);  // An old image of changed columns only.
    } else {
      throw_lacks_key(column);
    }
  }
}

void RowWriter::refuse_keyless(std::string_view action) const {
  throw Error(
      ErrorKind::kBadData,
      fmt::format("{} cannot be applied to a table without a primary key. Under `tables`, give it a `primary-key` "
                  "and have it created anew, or set `deletes: ignore` to skip deletes and append updates",
                  action));
}

void RowWriter::throw_lacks_key(size_t column) const {
  throw Error(ErrorKind::kBadData,
              fmt::format("the old row lacks key column '{}', so the stored row cannot be found. Have the source send "
                          "whole old rows (in PostgreSQL, REPLICA IDENTITY FULL), or key the target as the source is",
                          printable(plan_.target->schema().columns[column].name)));
}

std::string dead_letter_line(const TableMapping& mapping, const Change& change) {
  const TableName& table = mapping.target->name;
  const bool update = change.op == Op::kUpdate || change.has_unchanged || change.absent_unchanged;
  bool lossy = false;
  const std::string after = object_of(mapping, change.after, lossy);
  const std::string before = object_of(mapping, change.before, lossy);
  const std::string line = change.op == Op::kDelete ? event_line(table, "delete", before)
                                                    : event_line(table, update ? "update" : "upsert", after, before);
  // An "unparsed" line cannot be loaded again until the user has corrected it.
  return lossy ? unparsed_line(line) : line;
}

}  // namespace starsink::pipeline
