#include "pipeline/mapping/encoding_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/mapping/other_spellings.h"
#include "pipeline/schema/evolution.h"

namespace starsink::pipeline {
namespace {

/// Whether a column of this type can get values that PostgreSQL stores out of line (TOAST).
bool can_be_large(const ColumnType& type) {
  const TypeKind kind = type.kind;
  return type.array_depth > 0 || is_character(kind) || kind == TypeKind::kVarbinary || kind == TypeKind::kJson ||
         kind == TypeKind::kOther;
}

values::Encoder make_encoder(const TableMapping& mapping, const SourceType& source, size_t column,
                             values::EncoderState& state) {
  const TableSchema& schema = mapping.target->schema();
  Column target = schema.columns[column];
  target.key = target.key && schema.keyed();  // The values of a sort key need not be unique.
  const bool learns =
      source.wire == Wire::kConnect || (!source.declared() && (mapping.infers() || values::is_inferred(target)));
  return {source, target, state, learns ? &mapping.memory(target.name) : nullptr, mapping.rules_of(column)};
}

/// What the old images have shown is a fact about the source, so it outlasts a plan.
void replace_plan(EncodingPlan& plan, EncodingPlan fresh) {
  for (EncodingPlan::Field& field : fresh.fields) {
    const EncodingPlan::Field* old = plan.field_for(field.column);
    if (old != nullptr && old->source == field.source) field.old_values = old->old_values;
  }
  plan = std::move(fresh);
}

/// Whether a rerun has yet to reach the statement that added the column, and so gave the rows before it their DEFAULT.
bool is_added_later(const ColumnLineage& lineage, const std::string& column) {
  const std::vector<ColumnStep>& steps = lineage.steps();
  std::string name = column;
  for (size_t step = steps.size(); lineage.retraces() && step > lineage.epoch(); --step) {
    if (equals_ignoring_case(steps[step - 1].added, name)) return true;
    const auto& renames = steps[step - 1].renames;
    const auto rename =
        std::ranges::find_if(renames, [&](const RenameColumn& one) { return equals_ignoring_case(one.to, name); });
    if (rename != renames.end()) name = rename->from;
  }
  return false;
}

}  // namespace

bool is_null_if_omitted(const Target& target, const Column& column) {
  return column.nullable && !column.generated && target.includes(column.name) &&
         !is_added_later(target.lineage, column.name);
}

EncodingPlan::Field make_field(const TableMapping& mapping, const SourceType& type, size_t source, size_t column,
                               values::EncoderState& state) {
  const TableSchema& schema = mapping.target->schema();
  const bool is_text_key =
      schema.keyed() && schema.columns[column].key && is_character(schema.columns[column].type.kind);
  return {source, column, make_encoder(mapping, type, column, state),
          is_text_key ? KeySpelling::of(type) : KeySpelling{}, type.declared()};
}

EncodingPlan EncodingPlan::make(const TableMapping& mapping, const Shape& shape) {
  const TableSchema& schema = mapping.target->schema();
  std::vector<std::optional<size_t>> sources(schema.columns.size());
  for (size_t source = 0; source < shape.columns.size(); ++source) {
    const std::string& name = shape.columns[source].name;
    const auto column = mapping.target->find_column(mapping.resolve(shape.columns[source]).name);
    if (!column || !mapping.target->includes(name)) continue;
    // The server computes a generated column, so the source's value is dropped. If a load expression computes the
    // column, the value is passed on, and the writer refuses it.
    const Column& target = schema.columns[*column];
    if (target.generated && !mapping.target->sink_settings.load_expressions.contains(to_lower(target.name))) continue;
    if (const auto other = sources[*column]) {
      const std::string& first = shape.columns[*other].name;
      throw Error(ErrorKind::kBadData,
                  fmt::format("'{}' and '{}' {}", printable(first), printable(name),
                              equals_ignoring_case(first, name)
                                  ? "are one column to StarRocks, which ignores letter case; rename one"
                                  : "are one column, as one is the other's former name. If the source uses that name "
                                    "for a new column, remove it from the table's renamed-columns"));
    }
    sources[*column] = source;
  }

  EncodingPlan plan;
  plan.target = mapping.target;
  plan.generation = mapping.target->generation;
  plan.column_count = schema.columns.size();
  for (size_t column = 0; column < sources.size(); ++column) {
    if (schema.keyed() && schema.columns[column].key) ++plan.key_size;
    if (!schema.columns[column].generated) ++plan.stored_count;
    if (!sources[column]) continue;
    const SourceType type = mapping.resolve(shape.columns[*sources[column]]).type;
    plan.fields.push_back(make_field(mapping, type, *sources[column], column, mapping.subtask.encoding));
  }
  plan.key = KeyFit::make(mapping, shape, plan);
  plan.other_spellings = note_spellings(mapping, plan);
  return plan;
}

std::optional<Table> EncodingPlan::find_verbatim_table(Writer& writer, const Shape& shape) const {
  if (fields.size() != shape.columns.size()) return std::nullopt;
  std::vector<ExpectedField> in_source_order(fields.size());
  for (const Field& field : fields) {
    const size_t longest = field.encoder.max_verbatim_bytes();
    if (longest == 0 || shape.columns[field.source].name != target->schema().columns[field.column].name)
      return std::nullopt;
    in_source_order[field.source] = {field.column, longest};
  }
  return writer.expect_fields(*target->table, in_source_order);
}

const EncodingPlan::Field* EncodingPlan::field_for(size_t column) const {
  const auto found = std::ranges::lower_bound(fields, column, {}, &Field::column);
  return found != fields.end() && found->column == column ? &*found : nullptr;
}

const std::vector<size_t>& EncodingPlan::omitted_columns(const ChangeTraits& traits, const SchemaHistory* history) {
  const uint64_t version = history != nullptr ? history->version() : 0;
  if (omitted_version_ == version) return omitted_;
  omitted_version_ = version;
  omitted_.clear();
  for (size_t index = 0; index < column_count; ++index) {
    const Column& column = target->schema().columns[index];
    if (field_for(index) != nullptr || column.generated || !target->includes(column.name)) continue;
    // Until an insert has shown all source columns, assume that the source has every column that can be large.
    const bool known = history != nullptr && history->has(column.name);
    const bool possible = (history == nullptr || !history->complete()) && can_be_large(column.type);
    if (!known && history != nullptr && history->lacks(column.name)) continue;
    if (target->lineage.will_be_added(column.name)) continue;  // The row is read again, and is older than the column.
    // A table without a key cannot keep a value, so there a column counts only once the source has shown it.
    const bool may_be_own = traits.from_database && key_size == 0;
    if (known || (traits.omits_only_large_values ? possible : !may_be_own)) omitted_.push_back(index);
  }
  return omitted_;
}

const std::vector<size_t>& EncodingPlan::null_columns(const ChangeTraits& traits, const SchemaHistory* history) {
  const uint64_t version = history != nullptr ? history->version() : 0;
  if (nulls_version_ == version) return nulls_;
  nulls_.clear();
  for (size_t index = 0; index < column_count; ++index) {
    const Column& column = target->schema().columns[index];
    if (field_for(index) != nullptr || !is_null_if_omitted(*target, column)) continue;
    if (traits.omits_nulls || (history != nullptr && history->has(column.name))) {
      nulls_.push_back(index);
    } else if (column.default_value) {
      throw FatalDataError(fmt::format(
          "table {}: the row lacks column '{}', so it is either NULL in the source, or the target's own and gets its "
          "DEFAULT. If the source has the column, set source.maxwell.missing-columns to null. If not, list it in the "
          "table's exclude-columns",
          printable(target->name.text()), printable(column.name)));
    }
  }
  nulls_version_ = version;
  return nulls_;
}

void ChangePlans::remake(const TableMapping& mapping, const Change& change) const {
  // Under exactly-once only the producer repeats changes. Where deleted rows stay, a row under a key change's new key
  // is no sign of a repeat.
  const bool may_repeat = mapping.subtask.job.settings().sink.semantic != Semantic::kExactlyOnce ||
                          (mapping.traits.from_database && mapping.traits.repeats);
  if (may_repeat && !mapping.target->ignores_deletes())
    mapping.subtask.writer.expect_repeats(*mapping.target->table, mapping.traits.from_database);
  // All new columns are added before either plan is made, because adding one outdates the plans.
  std::vector<size_t> pending_after;
  std::vector<size_t> pending_before;
  if (after != nullptr) pending_after = Evolution(mapping).add_new_columns(change.after);
  if (before != nullptr && stores_old_values(change))
    pending_before = Evolution(mapping).add_new_columns(change.before);
  // Images of the same shape share one plan, so the new image's is made last.
  if (before != nullptr) {
    replace_plan(*before, EncodingPlan::make(mapping, *change.before.shape));
    before->columns_added = stores_old_values(change);
    before->pending_columns = std::move(pending_before);
  }
  if (after != nullptr) {
    replace_plan(*after, EncodingPlan::make(mapping, *change.after.shape));
    after->columns_added = true;
    after->pending_columns = std::move(pending_after);
  }
}

}  // namespace starsink::pipeline
