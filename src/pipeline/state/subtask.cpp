#include "pipeline/state/subtask.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <variant>

#include "base/assertion.h"
#include "base/stable_hash.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "config/own_tables.h"
#include "pipeline/state/bad_names.h"
#include "pipeline/values/growth.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

/// Follows a column's renames to the name that the target has now. A row with an older name can still arrive from a
/// slower partition, or when an input is read again.
std::string present_name(const Target& target, const std::string& original) {
  constexpr int kMostRenames = 16;
  if (!target.table || !target.includes(original)) return original;
  if (target.lineage.will_be_dropped(original)) return std::string(kGoneColumn);
  std::string recorded = target.lineage.present_name(original);
  std::string name = recorded;
  for (int step = 0; step <= kMostRenames; ++step) {
    if (target.find_column(name)) return name;
    const auto configured = target.settings.renamed_columns.find(to_lower(name));
    if (configured == target.settings.renamed_columns.end()) break;
    name = configured->second;
  }
  return recorded;
}

}  // namespace

std::optional<size_t> Target::find_column(std::string_view column) const {
  const std::pair present(generation, schema().columns.size());
  if (std::exchange(indexed_, present) != present) columns_ = ColumnIndex(schema());
  return columns_.find(column);
}

std::optional<Error> Refusals::find(const std::string& request) const {
  const auto found = by_hash_.find(stable_hash(request));
  return found == by_hash_.end() ? std::nullopt : std::optional(found->second);
}

void Refusals::add(const std::string& request, const Error& refusal) {
  constexpr size_t kMostRemembered = 256;
  if (by_hash_.size() == kMostRemembered) by_hash_.clear();
  by_hash_.emplace(stable_hash(request), refusal);
}

std::optional<ColumnType> Target::chosen_type(std::string_view column) const {
  const auto found = column_types.find(to_lower(column));
  return found == column_types.end() ? std::nullopt : std::optional(found->second);
}

bool Target::is_lossy(std::string_view column) const {
  return std::ranges::any_of(settings.lossy_columns,
                             [&](const std::string& listed) { return equals_ignoring_case(listed, column); });
}

values::EncoderState make_encoder_state(const config::Settings& settings) {
  const config::FormatSettings& given = settings.source.formats;
  const auto zone = load_time_zone(settings.sink.time_zone);
  if (!zone) {
    throw Error(ErrorKind::kConfig,
                fmt::format("pipeline.local-time-zone: there is no zone '{}'; give one such as UTC or Asia/Shanghai",
                            printable(settings.sink.time_zone)));
  }
  return {.zone = *zone,
          .sanitize = settings.sink.sanitize_error_log,
          .date_order = given.date_order,
          .decimal_separator = given.decimal_separator,
          .invalid_dates = given.invalid_dates};
}

std::string Subtask::key_of(const TableName& name) const {
  return writer.ignores_name_case() ? to_lower(name.text()) : name.text();
}

std::shared_ptr<Target> Subtask::target(const TableName& name) {
  if (const auto found = targets_.find(key_of(name)); found != targets_.end()) return found->second;
  if (config::is_own_table(name.table)) {
    throw Error(ErrorKind::kBadData,
                fmt::format("starsink keeps its own state in {}, so no input may change it; route the table to another "
                            "name, or leave it out with source.tables.exclude",
                            printable(name.text())));
  }
  demand_usable_name(name, job.settings().sink.multi_table);

  auto target = std::make_shared<Target>();
  target->name = name;
  target->sink_settings = job.entries().settings_of(name, writer.ignores_name_case());
  target->settings = job.entries().pipeline_settings_of(job.settings(), name, writer.ignores_name_case());
  for (const auto& [column, type] : target->settings.source_types) {
    target->source_types[column] = values::parse_source_type(type);
  }
  for (const auto& [column, type] : target->settings.column_types) {
    target->column_types[column] = values::parse_column_type(type);
  }
  target->table = writer.find_table(name);
  if (!target->table) return target;
  for (const Column& column : target->schema().columns) {
    if (column.auto_increment && target->is_lossy(column.name)) writer.allow_renumbering(*target->table);
  }
  target->record = TableRecord::parse(name, writer.read_comment(*target->table));
  target->lineage = ColumnLineage(target->record.steps);
  return targets_[key_of(name)] = target;
}

Target* Subtask::known_target(const TableName& name) const {
  const auto found = targets_.find(key_of(name));
  return found == targets_.end() ? nullptr : found->second.get();
}

TableRecord Subtask::stored_record(const Target& target) {
  if (dry_run) return target.record;  // A dry run stores none.
  return TableRecord::parse(target.name, writer.read_comment(*target.table));
}

bool Subtask::update_record(Target& target, const ChangeTraits& traits,
                            const std::function<void(TableRecord&)>& change) {
  const std::lock_guard lock(job.record_mutex);
  TableRecord record = stored_record(target);
  const std::string before = record.comment();
  change(record);
  const std::string after = record.comment();
  if (after != before && traits.trial) throw DdlNeeded{};
  target.record.origin = record.origin;
  return after == before || writer.set_comment(*target.table, after);
}

void Subtask::create(const std::shared_ptr<Target>& target, const TableSchema& schema, const TableRecord& record) {
  STARSINK_ASSERT(!target->table);  // Otherwise cached plans would keep the column indexes of the old table.
  std::string names = schema.name.text();
  for (const Column& column : schema.columns) names += '`' + column.name;
  if (const auto refusal = refused_tables_.find(names)) throw BadName(refusal->what());
  try {
    target->table = writer.create_table(schema, record.comment());
  } catch (const Error& error) {
    writer.throw_if_failed();
    if (error.kind() != ErrorKind::kBadData) throw;
    refused_tables_.add(names, error);
    throw BadName(error.what());
  }
  target->record = record;
  target->record = stored_record(*target);  // Another process may have created the table first.
  target->lineage = ColumnLineage(target->record.steps);
  target->written = target->zone_checked = false;
  targets_[key_of(target->name)] = target;
  job.note_created(target->name);
}

void Subtask::alter(Target& target, const SchemaChange& change) {
  before_change(target, change);
  writer.alter(*target.table, change);
  after_change(target, change);
}

std::optional<Error> Subtask::try_alter(Target& target, const SchemaChange& change) {
  before_change(target, change);
  ++target.generation;  // Even a change that fails ends the templates of the writer.
  std::optional<Error> refusal = writer.try_alter(*target.table, change);
  if (!refusal) after_change(target, change);
  return refusal;
}

void Subtask::before_change(const Target& target, const SchemaChange& change) {
  // An earlier update that is read again would seem to keep the new column, from a row that may be gone or another one.
  if (target.has_had_updates && std::holds_alternative<AddColumn>(change)) writer.keep_position(*target.table);
}

void Subtask::after_change(Target& target, const SchemaChange& change) {
  ++target.generation;
  if (std::holds_alternative<DropTable>(change)) {
    target.table.reset();
    targets_.erase(key_of(target.name));
  }
}

void Subtask::forget_outdated_targets() {
  const uint64_t outdated = writer.outdated_tables();
  if (std::exchange(outdated_tables_, outdated) == outdated) return;
  std::erase_if(targets_, [&](const auto& entry) {
    Target& target = *entry.second;
    if (!writer.is_outdated(*target.table)) return false;
    ++target.generation;
    return true;
  });
}

bool Subtask::refresh(Target& target) {
  const bool changed = writer.refresh(*target.table);
  if (changed) ++target.generation;
  return changed;
}

void Subtask::report_new_values(Target& target) {
  const auto count_dates = [&](RelaxedCounter& counter, uint64_t count, std::string_view kind, bool clamps) {
    if (counter.get() == 0 && count > 0) {
      const bool clamp = encoding.invalid_dates ? encoding.invalid_dates == values::InvalidDates::kClamp : clamps;
      job.warn_once(fmt::format(
          "{}: StarRocks cannot hold {} date. Such dates are counted, and stored as {}the first or last moment that it "
          "has; source.invalid-dates changes that",
          printable(target.name.text()), kind, clamp ? "" : "NULL, or in a NOT NULL column as "));
    }
    counter.set(count);
  };
  count_dates(zero_dates, encoding.zero_dates, "a zero", false);
  count_dates(infinite_dates, encoding.infinite_dates, "an infinite", true);
  rounded_values.set(encoding.rounded);
  cut_values.set(encoding.cut + encoding.cut_fractions);

  if (encoding.cut_fractions > 0 && !std::exchange(fractions_reported_, true)) {
    job.warn_once(fmt::format("{}: StarRocks keeps times to the microsecond, so further digits are cut off",
                              printable(target.name.text())));
  }
  values_reported_ = encoding.total_count();
}

SourceColumn TableMapping::resolve(SourceColumn column) const {
  const std::string former_name = std::exchange(column.name, present_name(*target, column.name));
  if (traits.from_dead_letters) return column;  // Its values have been converted already.
  for (const std::string& name : {to_lower(former_name), to_lower(column.name)}) {
    if (target->source_types.contains(name)) column.type = target->source_types.at(name);
  }
  return column;
}

Samples& TableMapping::samples() const {
  // A trial ends before any column is made, and its rows may yet be refused.
  if (traits.preview != nullptr && !traits.trial)
    subtask.job.samples.take(*traits.preview, subtask.job.router(), subtask.encoding);
  return subtask.job.samples;
}

Column TableMapping::declared_column(const SourceColumn& column, bool key, Value first) const {
  std::optional<ColumnType> type = target->chosen_type(column.name);
  if (!type && !key) type = values::first_type(column, first, subtask.encoding);
  return values::target_column(column, key, type);
}

values::ColumnRules TableMapping::rules_of(size_t column) const {
  using values::Loss;
  const Column& stored = target->schema().columns[column];
  // Where starsink chooses types, a JSON column does not show that anyone accepts its rounding.
  const bool exact = target->chosen_type(stored.name) || (stored.type.kind == TypeKind::kJson && infers());
  return {.loss = target->is_lossy(stored.name) ? Loss::kWhatItMust : (exact ? Loss::kNothing : Loss::kFloatingPoint),
          .orders_rows = config::orders_rows(target->sink_settings, target->schema(), column),
          .mixes_times = target->chosen_type(stored.name) || traits.from_dead_letters};
}

}  // namespace starsink::pipeline
