#include "pipeline/schema/creation.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "pipeline/schema/inference.h"
#include "pipeline/schema/origin.h"
#include "pipeline/state/bad_names.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

using KeyNames = std::vector<std::string>;

/// A source column, with a value to infer its type from.
struct Sample {
  SourceColumn column;
  Value value;
};

auto find_sample(const std::vector<Sample>& samples, std::string_view name) {
  return std::ranges::find_if(samples,
                              [&](const Sample& sample) { return equals_ignoring_case(sample.column.name, name); });
}

/// Gathers a sample for each column that the target takes, from the first place that shows the column.
struct SampleGatherer {
  void add(const SourceColumn& column, Value value) {
    if (!mapping.target->includes(column.name) || lower_names.contains(to_lower(column.name))) return;
    samples.push_back({mapping.resolve(column), value});
    lower_names.insert(to_lower(samples.back().column.name));
  }

  const TableMapping& mapping;
  std::vector<Sample> samples;
  std::set<std::string> lower_names;
};

[[noreturn]] void throw_missing(const TableMapping& mapping, std::string_view explanation) {
  const TableName& name = mapping.target->name;
  const std::string guess = nearest(name.table, mapping.subtask.writer.list_tables(name.database));
  throw Error(ErrorKind::kConfig,
              fmt::format("table {} does not exist{}, and {}", printable(name.text()),
                          guess.empty() ? "" : fmt::format(" (did you mean '{}'?)", printable(guess)), explanation));
}

/// Returns the primary key, which is empty for a keyless table. Throws kConfig if the table must not be created.
KeyNames choose_key(const TableMapping& mapping, const std::vector<Sample>& samples,
                    const std::optional<KeyNames>& source_key) {
  const Target& target = *mapping.target;
  if (!mapping.policy().allows(config::SchemaChangeType::kCreateTable)) {
    throw_missing(mapping, "exclude.schema.changes rules out create.table. Create it, or remove that entry");
  }
  if (target.asks_inference()) return target.settings.primary_key;
  if (source_key) return *source_key;
  const bool declared =
      std::ranges::all_of(samples, [](const Sample& sample) { return sample.column.type.declared(); });
  throw_missing(mapping,
                fmt::format("must exist because these records {}. Create it first, or have it made by giving it "
                            "`primary-key` or `append-only: true` under `tables`",
                            declared ? "do not name their key" : "carry no types"));
}

bool is_inferred(const TableMapping& mapping, const Sample& sample) {
  return !sample.column.type.declared() && !mapping.target->chosen_type(sample.column.name);
}

Column column_for(const TableMapping& mapping, const Sample& sample, ColumnRole role) {
  const bool key = role == ColumnRole::kPrimaryKey;
  if (!is_inferred(mapping, sample)) return mapping.declared_column(sample.column, key, sample.value);
  if (key && is_blank(sample.value)) {
    throw Error(ErrorKind::kBadData, fmt::format("key column '{}' is null", printable(sample.column.name)));
  }
  return infer_column(mapping, sample.column, sample.value, role);
}

bool is_sortable(const Column& column) {
  const TypeKind kind = column.type.kind;
  return column.type.array_depth == 0 && !is_floating(kind) && kind != TypeKind::kVarbinary &&
         kind != TypeKind::kJson && kind != TypeKind::kOther;
}

/// Makes the first sortable column the only sort key of a keyless table. By default the server sorts by up to three
/// columns, and a sort column can neither be dropped nor become a DOUBLE or text.
void sort_by_one_column(std::vector<Column>& columns) {
  const auto is_document = [](const Column& column) { return column.type == ColumnType{TypeKind::kJson}; };
  if (std::ranges::all_of(columns, is_document)) columns.front().type = values::kTypeForNulls;
  const auto first = std::ranges::find_if(columns, is_sortable);
  if (first == columns.end()) return;
  first->key = true;
  std::rotate(columns.begin(), first, first + 1);
}

TableSchema design_table(const TableMapping& mapping, const std::vector<Sample>& samples, const KeyNames& key) {
  TableSchema schema{.name = mapping.target->name,
                     .model = key.empty() ? TableModel::kDuplicateKey : TableModel::kPrimaryKey};
  for (const std::string& name : key) {
    const auto sample = find_sample(samples, name);
    if (sample == samples.end()) {
      throw Error(ErrorKind::kBadData,
                  fmt::format("key column '{}' is not among the columns of the row; check `primary-key` and the "
                              "columns that `tables` includes and excludes",
                              printable(name)));
    }
    Column& column = schema.columns.emplace_back(column_for(mapping, *sample, ColumnRole::kPrimaryKey));
    const SourceType& type = sample->column.type;
    if (is_character(column.type.kind) && !values::holds_hex(column) &&
        (type.declared() || !sample->value.view().starts_with('"')))
      column.comment = KeySpelling::of(type).comment();
  }
  const std::vector<std::string>& order_by = mapping.target->sink_settings.order_by;
  std::set<std::string> names;
  for (const Column& column : schema.columns) names.insert(to_lower(column.name));
  for (const Sample& sample : samples) {
    if (!names.insert(to_lower(sample.column.name)).second) continue;
    const auto is_named = [&](const std::string& name) { return equals_ignoring_case(name, sample.column.name); };
    const bool sorts =
        order_by.empty() ? std::ranges::none_of(schema.columns, is_sortable) : std::ranges::any_of(order_by, is_named);
    schema.columns.push_back(column_for(mapping, sample, sorts ? ColumnRole::kSortKey : ColumnRole::kValue));
  }
  if (schema.columns.empty()) throw Error(ErrorKind::kBadData, "the row has no columns to create the table from");
  if (key.empty() && order_by.empty()) {
    sort_by_one_column(schema.columns);
    schema.spread_at_random = true;  // The column that a table is distributed by cannot be widened.
  }
  return schema;
}

/// An entry may be meant for another table, or for a column that comes later, so only a near miss is worth a warning.
void warn_of_mistyped_column_types(const TableMapping& mapping, const TableSchema& schema) {
  std::vector<std::string> unchosen;
  for (const Column& column : schema.columns) {
    if (!mapping.target->chosen_type(column.name)) unchosen.push_back(column.name);
  }
  for (const auto& entry : mapping.target->column_types) {
    const std::string near = schema.find(entry.first) ? "" : nearest(entry.first, unchosen);
    if (near.empty()) continue;
    mapping.subtask.job.warn_once(fmt::format("{}: column-types names '{}', which is not a column; did you mean '{}'?",
                                              printable(schema.name.text()), printable(entry.first), printable(near)));
  }
}

void create_from(const TableMapping& mapping, const std::vector<Sample>& samples, const KeyNames& key,
                 uint64_t moment) {
  for (const Sample& sample : samples) {
    if (const auto problem = column_name_problem(mapping.target->name, sample.column.name)) throw BadName(*problem);
  }
  std::vector<std::string> encoded;  // All are named at once, so that one edit of the pipeline file is enough.
  for (const Sample& sample : samples) {
    if (!is_inferred(mapping, sample)) continue;
    if (auto question = ask_encoding(mapping, sample.column, sample.value)) encoded.push_back(std::move(*question));
  }
  if (!encoded.empty()) refuse_encoded(mapping, encoded);
  const TableSchema schema = design_table(mapping, samples, key);
  if (mapping.traits.trial) throw DdlNeeded{};
  JobState& job = mapping.subtask.job;
  job.note_mapping(mapping.source, schema.name);
  warn_of_mistyped_column_types(mapping, schema);
  std::map<std::string, const Sample*> by_name;
  for (const Sample& sample : samples) by_name.emplace(to_lower(sample.column.name), &sample);
  constexpr size_t kMostMarkedColumns = 200;
  TableRecord record = record_of_new_table(mapping);
  for (size_t index = 0; index < std::min(schema.columns.size(), kMostMarkedColumns); ++index) {
    const Column& column = schema.columns[index];
    // Only a row has values. The types of a statement are not named as those of the rows after it.
    const Sample& sample = *by_name.at(to_lower(column.name));
    if (mapping.traits.from_database && sample.column.type.declared() && !is_unchanged(sample.value) &&
        !mapping.target->chosen_type(column.name))
      record.origin.declared += type_mark(column);
  }
  if (!record.origin.declared.empty()) record.origin.declared_at = moment;
  mapping.subtask.create(mapping.target, schema, record);

  std::vector<std::string> inferred;
  for (const Column& column : schema.columns) {
    if (!is_inferred(mapping, *by_name.at(to_lower(column.name)))) continue;
    inferred.push_back(printable(column.name) + ' ' + column.type.sql());
  }
  if (inferred.empty()) return;
  job.log(LogLevel::kInfo,
          fmt::format("{}: inferred from its first rows: {}. For other types, set its column-types or source-types",
                      printable(schema.name.text()), join(inferred, ", ")));
}

}  // namespace

void create_target(const TableMapping& mapping, const Change& change) {
  SampleGatherer gathered{mapping};
  for (const Image& image : {change.after, change.before}) {
    for (size_t i = 0; i < image.values.size(); ++i) gathered.add(image.shape->columns[i], image.values[i]);
  }
  const std::vector<Sample>& samples = gathered.samples;
  const KeyNames key = choose_key(mapping, samples, change.shape().key);
  if (change.op == Op::kDelete) {
    const auto shown = std::ranges::count_if(samples, [](const Sample& sample) { return !is_blank(sample.value); });
    if (!key.empty() && static_cast<size_t>(shown) <= key.size()) return;
  }
  create_from(mapping, samples, key, change.moment);
}

void create_target(const TableMapping& mapping, const Ddl& ddl) {
  if (ddl.columns.empty() || !mapping.policy().allows(config::SchemaChangeType::kCreateTable)) return;
  SampleGatherer gathered{mapping};
  for (const SourceColumn& column : ddl.columns) gathered.add(column, {});
  create_from(mapping, gathered.samples, choose_key(mapping, gathered.samples, ddl.key), /*moment=*/0);
}

}  // namespace starsink::pipeline
