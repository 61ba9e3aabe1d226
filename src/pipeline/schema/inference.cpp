#include "pipeline/schema/inference.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/schema/origin.h"
#include "pipeline/values/connect_encodings.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

using values::ColumnMemory;
using values::ColumnProfile;

bool column_takes(const TableMapping& mapping, Column column, const SourceType& source, Value value) {
  values::EncoderState state = mapping.subtask.encoding;  // A copy, so that nothing is counted twice.
  column.key = false;
  try {
    std::string buffer;
    const values::Encoder encoder(source, column, state, &mapping.memory(column.name));
    return values::holds_cell(column.type, encoder.encode(value, buffer));
  } catch (const Error&) {
    return false;
  }
}

std::optional<ColumnType> wider_decimal(const ColumnType& current, const ColumnProfile& number) {
  constexpr int64_t kMost = ColumnType::kMaxDecimalDigits;
  constexpr int64_t kDigitsOfBigInt = 19;
  if (current.kind != TypeKind::kDecimal && current.kind != TypeKind::kBigInt) return std::nullopt;
  const int64_t held = current.kind == TypeKind::kDecimal ? current.length - current.scale : kDigitsOfBigInt;
  const int64_t whole = std::max(held, number.whole_digits());
  int64_t scale = std::max<int64_t>(current.scale, number.scale());
  if (whole + scale > kMost) return std::nullopt;
  // Each change rewrites the table, and measurements would ask for one more digit again and again.
  if (scale > std::max(current.scale, ColumnProfile::kMostDigitsOfAmount)) scale = kMost - whole;
  return ColumnType{TypeKind::kDecimal, static_cast<int>(whole + scale), static_cast<int>(scale)};
}

std::optional<ColumnType> wider_number_type(const Column& current, const ColumnProfile& number, ColumnMemory& memory) {
  const TypeKind own = number.type(ColumnRole::kValue).value().kind;
  if (current.type.kind == TypeKind::kBigInt) {
    if (own == TypeKind::kLargeInt) return ColumnType{own};
    // Only the process that created the column knows whether it holds an integer that a DOUBLE would round.
    if (own == TypeKind::kDouble && !current.key && memory.inferred && memory.settle(ColumnMemory::Integers::kDoubles))
      return ColumnType{own};
  }
  return wider_decimal(current.type, number);
}

/// Whether each stored number of an inferred column is known to print as it was written.
bool prints_as_written(const TableMapping& mapping, const Column& column) {
  const ColumnMemory& memory = mapping.memory(column.name);
  if (!is_integer(column.type.kind)) return memory.as_written;
  if (memory.spelling != ColumnMemory::Spelling::kPlain) return false;
  const TableRecord record = mapping.subtask.stored_record(*mapping.target);
  // The record has the name that the column had at the time.
  const bool renames = std::ranges::any_of(record.steps, [](const ColumnStep& step) { return !step.renames.empty(); });
  return renames ? record.origin.respelled.empty() : !record.origin.respelled.contains(to_lower(column.name));
}

bool is_sort_column(const Target& target, const Column& column) {
  const std::vector<std::string>& order_by = target.sink_settings.order_by;
  const auto names_it = [&](const std::string& name) { return equals_ignoring_case(name, column.name); };
  return order_by.empty() ? column.key : std::ranges::any_of(order_by, names_it);
}

[[noreturn]] void refuse_misfit(const TableMapping& mapping, const Column& column, Value value, std::string_view why) {
  const bool shown = !mapping.subtask.encoding.sanitize && value.kind() == Value::Kind::kJson;
  throw Error(
      ErrorKind::kBadData,
      fmt::format("column '{}' ({}): the value {}does not fit the type that was inferred from earlier rows, "
                  "and {}. Correct the value; or give the column a type that holds all its values, such as "
                  "VARCHAR(1048576), in its table's column-types, drop the table, and load all rows again",
                  printable(column.name), column.type.sql(), shown ? printable(value.view(), 100) + ' ' : "", why));
}

ColumnProfile sampled_profile(const TableMapping& mapping, const SourceColumn& source, Value value) {
  ColumnProfile profile = mapping.samples().profile(mapping.target->name, source.name);
  profile.add(source.type, value, mapping.subtask.encoding);
  return profile;
}

}  // namespace

std::optional<std::string> ask_encoding(const TableMapping& mapping, const SourceColumn& source, Value value) {
  if (source.type.wire != Wire::kConnect || source.type.binary_by_ddl) return std::nullopt;
  const auto choices = values::likely_encodings(source.name, sampled_profile(mapping, source, value));
  return choices ? std::optional(fmt::format("'{}' needs {}", printable(source.name), *choices)) : std::nullopt;
}

void refuse_encoded(const TableMapping& mapping, const std::vector<std::string>& questions) {
  throw FatalDataError(
      fmt::format("{}: Debezium writes dates as integers and decimals as base64, and without a schema block nothing "
                  "says which values are such. In the table's source-types, {}",
                  printable(mapping.target->name.text()), printable(join(questions, "; "), 4000)));
}

Column infer_column(const TableMapping& mapping, const SourceColumn& source, Value value, ColumnRole role) {
  if (source.type.binary_by_ddl)
    return values::target_column({source.name, {.kind = SourceKind::kBinary}}, role == ColumnRole::kPrimaryKey);
  if (const auto question = ask_encoding(mapping, source, value)) refuse_encoded(mapping, {*question});
  const ColumnProfile profile = sampled_profile(mapping, source, value);
  Column column{.name = source.name,
                .type = profile.type(role).value_or(values::kTypeForNulls),
                .nullable = role != ColumnRole::kPrimaryKey,
                .key = role == ColumnRole::kPrimaryKey};
  if (is_character(column.type.kind) || column.type.kind == TypeKind::kJson) return column;
  column.comment = profile.mark();
  if (!mapping.traits.trial) {
    ColumnMemory& memory = mapping.memory(column.name);
    memory.inferred = true;
    memory.spelling = ColumnMemory::Spelling::kPlain;
    memory.has_exponents = profile.has_exponents();
    memory.as_written = profile.keeps_spelling(column.type);
  }
  return column;
}

std::optional<ColumnType> wider_inferred_type(const TableMapping& mapping, const Column& current,
                                              const SourceColumn& source, Value value) {
  if (is_character(current.type.kind)) return std::nullopt;
  const bool sorts = is_sort_column(*mapping.target, current);
  const bool in_key = (current.key || sorts) && mapping.target->schema().keyed();
  ColumnProfile profile;
  profile.add(values::as_read_by(current, source.type), value, mapping.subtask.encoding);
  auto own = profile.type(ColumnRole::kValue);
  if (!own || profile.is_ambiguous()) return std::nullopt;
  if (!values::is_inferred(current)) {
    // Release 1.0.0 did not mark its inferred columns, so a user may have chosen this type.
    const bool grows = mapping.target->asks_inference() && !current.key && current.type.kind == TypeKind::kBigInt &&
                       own->kind == TypeKind::kLargeInt;
    return grows ? own : std::nullopt;
  }
  if (column_takes(mapping, current, source.type, value)) return std::nullopt;
  if (current.type.kind == TypeKind::kDateTime && is_temporal(own->kind)) return std::nullopt;  // The encoder says why.
  if (in_key || current.hashed) refuse_misfit(mapping, current, value, "StarRocks cannot change a key column");
  if (current.type.kind == TypeKind::kDate && own->kind == TypeKind::kDateTime) {
    if (profile.mark() == values::kInferredFromInstantsMark)
      refuse_misfit(mapping, current, value, "has a time zone, which the stored dates have not");
    return own;
  }
  if (!is_numeric(current.type.kind))
    refuse_misfit(mapping, current, value, "StarRocks cannot change such a column to text");

  ColumnMemory& memory = mapping.memory(current.name);
  const bool is_csv = source.type.kind == SourceKind::kCsvText;
  if (profile.has_only_numbers()) {
    if (auto type = wider_number_type(current, profile, memory)) {
      if (type->scale != current.type.scale && !mapping.traits.trial) memory.as_written = false;
      return type;
    }
    if (!is_csv) refuse_misfit(mapping, current, value, "no numeric type that the column can be changed to holds it");
  }
  // The server would accept the change, but leave the rows in the order of the numbers, where its index misses them.
  if (sorts) refuse_misfit(mapping, current, value, "StarRocks would not sort the table's rows again, by text");
  // Among the numbers of an earlier run, a word such as n/a is more likely a missing value than a code.
  if (is_csv && !memory.inferred && std::ranges::none_of(value.view(), is_digit))
    refuse_misfit(mapping, current, value, "is no number. If it stands for NULL, set source.csv.null to it");
  if (prints_as_written(mapping, current)) return values::kTypeForNulls;
  refuse_misfit(mapping, current, value, "as text the stored numbers might not be spelled as they were written");
}

void record_respelled_columns(const TableMapping& mapping) {
  std::vector<std::string> names;
  for (const Column& column : mapping.target->schema().columns) {
    if (values::is_inferred(column) && mapping.memory(column.name).spelling == ColumnMemory::Spelling::kOther)
      names.push_back(to_lower(column.name));
  }
  update_record(mapping, [&](TableRecord& record) { record.origin.respelled.insert(names.begin(), names.end()); });
  if (mapping.subtask.dry_run) return;
  for (const std::string& name : names) mapping.memory(name).spelling = ColumnMemory::Spelling::kRecorded;
}

}  // namespace starsink::pipeline
