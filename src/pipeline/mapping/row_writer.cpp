#include "pipeline/mapping/row_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "pipeline/mapping/other_spellings.h"
#include "pipeline/state/dead_letter.h"

namespace starsink::pipeline {
namespace {

void start_row(RowBuffer& buffer, size_t column_count) {
  buffer.cells.clear();
  if (buffer.buffers.size() < column_count) buffer.buffers.resize(column_count);
}

void add_cell(RowBuffer& buffer, const EncodingPlan::Field& field, Value value) {
  const Cell cell{field.column, field.encode(value, buffer.buffers[field.column])};
  buffer.cells.push_back(cell);  // g++ inlines this overload, and not the one for a temporary.
}

/// Whether a value that could not be decoded, such as an ENUM's number, would pass for a plain value in a dead letter.
bool is_misread_if_plain(const TableMapping& mapping, const SourceType& source, size_t column, Value value) {
  const bool is_encoded = source.wire == Wire::kConnect || source.wire == Wire::kOrdinal || source.binary_by_ddl;
  const Column& stored = mapping.target->schema().columns[column];
  const bool checks_zone = is_temporal(stored.type.kind) && values::is_inferred(stored);
  if (!is_encoded && !checks_zone && source.sign == Sign::kSigned) return false;
  values::EncoderState state = mapping.subtask.encoding;
  const ChangeTraits of_letters{.from_dead_letters = true};
  try {
    std::string buffer;
    make_field({mapping.subtask, of_letters, mapping.source, mapping.target, mapping.partition}, {}, 0, column, state)
        .encode(value, buffer);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Returns the value as the target would store it if it can be converted, and otherwise as it came, for the user to
/// fix. Sets `undecoded` if it would then be read as another value. Throws kBadData for a typed value that JSON cannot
/// hold, such as NaN.
std::string best_encoding(const TableMapping& mapping, const SourceColumn& column, Value value, bool& undecoded) {
  const Target& target = *mapping.target;
  if (const auto index = target.table ? target.find_column(column.name) : std::nullopt) {
    values::EncoderState state = mapping.subtask.encoding;  // A copy, so that nothing is counted twice.
    try {
      std::string buffer;
      return std::string(make_field(mapping, column.type, 0, *index, state).encode(value, buffer));
    } catch (const Error&) {
      // This may be the value that made the row bad.
      undecoded = undecoded || is_misread_if_plain(mapping, column.type, *index, value);
    }
  }
  std::string json;
  value.append_json(json);
  return json;
}

/// Returns the image as a JSON object. If a value has no JSON text, sets `lossy`, and writes the reason and the value's
/// bytes in its place. The object also has a null for each column of `nulls`.
std::string object_of(const TableMapping& mapping, const Image& image, bool& lossy,
                      const std::vector<std::string>& nulls = {}) {
  if (!image) return {};
  std::vector<std::string> members;
  for (size_t i = 0; i < image.values.size(); ++i) {
    const SourceColumn column = mapping.resolve(image.shape->columns[i]);
    if (is_unchanged(image.values[i]) || !mapping.target->includes(column.name)) continue;
    std::string& member = members.emplace_back(json_string(column.name) + ':');
    try {
      member += best_encoding(mapping, column, image.values[i], lossy);
    } catch (const Error& error) {
      lossy = true;
      member += R"({"error":)" + json_string(error.what()) + R"(,"hex":)";
      Value::bytes(image.values[i].view()).append_json(member);
      member += '}';
    }
  }
  for (const std::string& name : nulls) members.push_back(json_string(name) + ":null");
  return '{' + join(members, ",") + '}';
}

/// The columns that the source has left out of a row because they are NULL, and to which a dead letter without them
/// would give their DEFAULT or their stored value.
std::vector<std::string> omitted_nulls(const TableMapping& mapping, const Change& change) {
  const Target& target = *mapping.target;
  if (!change.after || !target.table || !(mapping.traits.omits_nulls || change.may_omit_nulls)) return {};
  std::set<std::string> given;
  for (const SourceColumn& column : change.after.shape->columns) given.insert(to_lower(mapping.resolve(column).name));
  std::vector<std::string> names;
  for (const Column& column : target.schema().columns) {
    const bool matters = column.default_value || change.op == Op::kUpdate;
    if (matters && !given.contains(to_lower(column.name)) && is_null_if_omitted(target, column))
      names.push_back(column.name);
  }
  return names;
}

class RowWriter {
 public:
  RowWriter(Subtask& subtask, KeyTracker& keys, const Change& change, ChangePlans plans, const Tags& tags)
      : subtask_(subtask), keys_(keys), change_(change), plans_(plans), tags_(tags) {
    STARSINK_DEBUG_ASSERT(plan_.is_current() && (plans.before == nullptr || plans.before->target == plan_.target));
  }

  void write(const ChangeTraits& traits, const SchemaHistory* history) {
    if (change_.op == Op::kDelete) {
      remove();
    } else {
      encode_row(traits, history);
      plan_.key_size == 0 ? append() : upsert_or_update(traits);
    }
    subtask_.report_values(target_);
  }

 private:
  void remove() {
    if (target_.ignores_deletes()) return subtask_.ignored_deletes.add(1);
    if (plan_.key_size == 0) throw_keyless("a delete");
    encode_old_key();
    if (!plan_.key.untyped_integers.empty()) check_padding(plan_, change_.before);
    if (!plan_.other_spellings.empty()) [[unlikely]]
      replace_other_spellings(true, false);
    const auto write_plainly = [&] {
      call_writer([&] { subtask_.writer.remove(*target_.table, subtask_.old_key.cells, tags_); });
    };
    if (!keys_.wants(change_, plan_, false)) return write_plainly();
    keys_.write({change_, plans_, subtask_.old_key.cells, {}, false, false, tags_}, std::cref(write_plainly));
  }

  void append() {
    if (change_.op == Op::kUpdate && !target_.ignores_deletes()) throw_keyless("an update");
    if (!subtask_.kept_columns.empty()) {
      throw Error(
          ErrorKind::kBadData,
          fmt::format("the source left column '{}' out as unchanged, and without a key its stored value cannot be "
                      "found. Set REPLICA IDENTITY FULL on the source table, or give the target a primary-key",
                      printable(target_.schema().columns[subtask_.kept_columns.front()].name)));
    }
    call_writer([&] { subtask_.writer.upsert(*target_.table, subtask_.row.cells, tags_); });
  }

  void upsert_or_update(const ChangeTraits& traits) {
    if (!plan_.key.untyped_integers.empty()) check_padding(plan_, change_.after);
    const bool partial = !subtask_.kept_columns.empty();
    // Even an update with every known column must keep any column that another client has added in the meantime.
    const bool keeps_others = change_.absent_unchanged && !traits.from_database && !target_.ignores_deletes() &&
                              subtask_.row.cells.size() == plan_.stored_count;
    const bool updates = partial || keeps_others;
    if (change_.absent_unchanged && !traits.omits_only_large_values) target_.has_had_updates = true;
    bool moves = (updates || !target_.ignores_deletes()) && key_changed();
    if (!plan_.other_spellings.empty()) [[unlikely]]
      moves = replace_other_spellings(moves, partial);

    const auto write_plainly = [&] {
      Writer& writer = subtask_.writer;
      const Table table = *target_.table;
      call_writer([&] {
        if (moves && (updates || lacks_only_row_number()))
          return writer.update(table, subtask_.old_key.cells, subtask_.row.cells, tags_);
        if (updates) return writer.update(table, subtask_.row.cells, tags_);
        if (moves) writer.remove(table, subtask_.old_key.cells, tags_);
        writer.upsert(table, subtask_.row.cells, tags_);
      });
    };
    if (!keys_.wants(change_, plan_, moves || borrows_key_) || !has_whole_key()) return write_plainly();
    keys_.write({change_, plans_, moves ? Cells(subtask_.old_key.cells) : Cells(), subtask_.row.cells, partial,
                 borrows_key_, tags_},
                std::cref(write_plainly));
  }

  /// Whether the row gives every column but an AUTO_INCREMENT one, whose value it is to take to its new key.
  [[nodiscard]] bool lacks_only_row_number() const {
    const std::vector<Column>& columns = target_.schema().columns;
    const auto number = std::ranges::find_if(columns, &Column::auto_increment);
    return number != columns.end() && !number->key && subtask_.row.cells.size() + 1 == plan_.stored_count &&
           plan_.field_for(static_cast<size_t>(number - columns.begin())) == nullptr;
  }

  [[nodiscard]] bool has_whole_key() const {
    const std::vector<Cell>& row = subtask_.row.cells;
    return row.size() >= plan_.key_size && row[plan_.key_size - 1].column == plan_.key_size - 1;
  }

  /// Deletes the changed row where it may be stored under another spelling of its key. If `partial` says that its
  /// values are needed, makes that the old key instead. Returns whether the change has an old key now.
  bool replace_other_spellings(bool has_old_key, bool partial) {
    Writer& writer = subtask_.writer;
    const auto keys = has_old_key ? other_keys(*plans_.before, change_.before) : other_keys(plan_, change_.after);
    for (const PackedRow& key : keys) {
      const std::vector<Cell> cells = key.cells();
      if (!partial) {
        call_writer([&] { writer.remove(*target_.table, cells, tags_); });
        continue;
      }
      if (!writer.find_row(*target_.table, cells, Writer::Match::kAll)) continue;
      writer.flush();  // An earlier change may have replaced that key.
      if (!writer.find_row(*target_.table, cells, Writer::Match::kAll)) continue;
      start_row(subtask_.old_key, plan_.key_size);
      for (const Cell& cell : cells)
        subtask_.old_key.cells.push_back({cell.column, subtask_.old_key.buffers[cell.column] = cell.value.view()});
      return true;
    }
    return has_old_key;
  }

  /// Fills the subtask's `row` and `kept_columns` from the new image.
  void encode_row(const ChangeTraits& traits, const SchemaHistory* history) {
    STARSINK_DEBUG_ASSERT(plans_.after != nullptr);
    std::vector<size_t>& kept = subtask_.kept_columns;
    kept.clear();
    start_row(subtask_.row, plan_.column_count);
    // This may stop the run, which must come before a bad value has the row set aside with a guess at its NULLs.
    const std::vector<size_t>* nulls =
        traits.omits_nulls || change_.may_omit_nulls ? &plan_.null_columns(traits, history) : nullptr;
    for (const EncodingPlan::Field& field : plan_.fields) {
      const Value value = change_.after.values[field.source];
      if (is_unchanged(value)) {
        kept.push_back(field.column);
      } else {
        add_cell(subtask_.row, field, value);
      }
    }
    if (change_.absent_unchanged) {
      const std::vector<size_t>& absent = plan_.omitted_columns(traits, history);
      kept.insert(kept.end(), absent.begin(), absent.end());
    }
    if (nulls != nullptr) {
      // Without an explicit NULL, these columns would get their DEFAULT.
      for (const size_t column : *nulls) subtask_.row.cells.push_back({column, "null"});
    }
    if (!kept.empty() && change_.before) fill_from_old_image();
  }

  /// Takes the values of kept columns from the old image. A null there is not used, since it may mean "not sent".
  void fill_from_old_image() {
    std::erase_if(subtask_.kept_columns, [&](size_t column) {
      const EncodingPlan::Field* field = plans_.before->field_for(column);
      if (field == nullptr || is_blank(change_.before.values[field->source])) return false;
      add_cell(subtask_.row, *field, change_.before.values[field->source]);
      return true;
    });
    std::ranges::sort(subtask_.row.cells, {}, &Cell::column);
  }

  /// Encodes the old key, if the change has an old image, and returns whether it differs from the row's key.
  bool key_changed() {
    if (!change_.before) {
      if (change_.op == Op::kUpdate && plan_.key.unstable_column) throw_lacks_key(*plan_.key.unstable_column);
      return false;
    }
    encode_old_key();
    const std::vector<Cell>& old_key = subtask_.old_key.cells;
    const std::vector<Cell>& row = subtask_.row.cells;
    const auto same = [](const Cell& a, const Cell& b) {
      return a.column == b.column && a.value.view() == b.value.view();
    };
    return row.size() < old_key.size() || !std::equal(old_key.begin(), old_key.end(), row.begin(), same);
  }

  void encode_old_key() {
    STARSINK_DEBUG_ASSERT(plans_.before != nullptr);
    start_row(subtask_.old_key, plan_.key_size);
    for (size_t column = 0; column < plan_.key_size; ++column) {
      const std::vector<Cell>& row = subtask_.row.cells;
      if (const EncodingPlan::Field* field = plans_.before->field_for(column)) {
        const Value value = change_.before.values[field->source];
        if (is_blank(value)) throw_lacks_key(column);
        add_cell(subtask_.old_key, *field, value);
      } else if (change_.after && !plan_.key.unstable_column && column < row.size() && row[column].column == column) {
        subtask_.old_key.cells.push_back(row[column]);  // The old image has only the columns that changed.
        borrows_key_ = true;
      } else {
        throw_lacks_key(column);
      }
    }
  }

  [[noreturn]] void throw_keyless(std::string_view action) const {
    std::vector<std::string> key = plan_.key.source_key;
    // An old image with fewer columns than the table is the source's replica identity.
    if (key.empty() && change_.before && change_.before.values.size() < plan_.stored_count) {
      for (const SourceColumn& column : change_.before.shape->columns) key.push_back(column.name);
    }
    throw Error(
        ErrorKind::kBadData,
        fmt::format(
            "{} cannot be applied to a table without a primary key. {}. Or, under `tables`, give it a "
            "`primary-key` and have it created anew, or set `deletes: ignore` to skip deletes and append updates",
            action, rebuild_advice(target_, key.empty() ? "on columns that tell the rows apart" : key_text(key))));
  }

  [[noreturn]] void throw_lacks_key(size_t column) const {
    const std::string_view for_later_changes =
        plan_.key.is_source_key(column)
            ? "That column is in the source's own key, so have the source send it in old rows (in PostgreSQL, REPLICA "
              "IDENTITY DEFAULT or FULL)"
            : "Have the source send whole old rows (in PostgreSQL, REPLICA IDENTITY FULL), or key the target on "
              "columns "
              "that the old rows have";
    throw Error(ErrorKind::kBadData,
                fmt::format("the old row lacks key column '{}', so the stored row cannot be found. {}. To get past the "
                            "changes that are written already, set pipeline.dead-letter, and add the column to their "
                            "letters",
                            printable(target_.schema().columns[column].name), for_later_changes));
  }

  Subtask& subtask_;
  KeyTracker& keys_;
  const Change& change_;
  const ChangePlans plans_;
  const Tags& tags_;
  EncodingPlan& plan_ = change_.after ? *plans_.after : *plans_.before;
  Target& target_ = *plan_.target;
  bool borrows_key_ = false;  ///< The old key has values of the new row.
};

}  // namespace

void write_row(Subtask& subtask, KeyTracker& keys, const Change& change, ChangePlans plans, const ChangeTraits& traits,
               const SchemaHistory* history, const Tags& tags) {
  RowWriter(subtask, keys, change, plans, tags).write(traits, history);
}

std::string dead_letter_line(const TableMapping& mapping, const Change& change) {
  const TableName& table = mapping.target->name;
  const bool update = change.op == Op::kUpdate || change.has_unchanged || change.absent_unchanged;
  bool lossy = false;
  const std::string after = object_of(mapping, change.after, lossy, omitted_nulls(mapping, change));
  const std::string before = object_of(mapping, change.before, lossy);
  const std::string line = change.op == Op::kDelete ? event_line(table, "delete", before)
                                                    : event_line(table, update ? "update" : "upsert", after, before);
  // An "unparsed" line cannot be loaded again until the user has corrected it.
  return lossy ? unparsed_line(line) : line;
}

}  // namespace starsink::pipeline
