#include "pipeline/state/subtask.h"

#include <fmt/format.h>

#include <utility>
#include <variant>

#include "base/text.h"
#include "base/time_zone.h"
#include "config/table_settings.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {

bool Target::takes(std::string_view column) const { return config::takes_column(sink_settings, column); }

SourceColumn Target::as_configured(SourceColumn column) const {
  const auto found = source_types.find(to_lower(column.name));
  if (found != source_types.end()) column.type = found->second;
  return column;
}

values::EncoderState make_encoder_state(const config::Settings& settings) {
  const config::FormatSettings& given = settings.source.formats;
  const auto zone = load_time_zone(settings.sink.time_zone);
  if (!zone) {
    throw Error(ErrorKind::kConfig,
                fmt::format("pipeline.local-time-zone: there is no zone '{}'; give one such as UTC or Asia/Shanghai",
                            printable(settings.sink.time_zone)));
  }
  values::EncoderState state;
  state.zone = *zone;
  state.sanitize = settings.sink.sanitize_error_log;
  state.date_order = given.date_order;
  state.decimal_separator = given.decimal_separator;
  state.invalid_dates = given.invalid_dates;
  return state;
}

Subtask::Subtask(JobState& job, Writer& writer, size_t index)
    : values(make_encoder_state(job.settings())), job_(job), writer_(writer), index_(index) {}

std::string Subtask::key_of(const TableName& name) const {
  return writer_.ignores_name_case() ? to_lower(name.text()) : name.text();
}

std::shared_ptr<Target> Subtask::target(const TableName& name) {
  if (const auto found = targets_.find(key_of(name)); found != targets_.end()) return found->second;

  const config::Settings& settings = job_.settings();
  auto target = std::make_shared<Target>();
  target->name = name;
  target->sink_settings = config::table_settings(settings.sink, name, writer_.ignores_name_case());
  target->settings = config::pipeline_table_settings(settings, name, writer_.ignores_name_case());
  for (const auto& [column, type] : target->settings.source_types) {
    target->source_types[column] = values::parse_source_type(type);
  }
  target->table = writer_.find_table(name);
  if (target->table) targets_[key_of(name)] = target;
  return target;
}

void Subtask::create(const std::shared_ptr<Target>& target, const TableSchema& schema) {
  target->table = writer_.create_table(schema);
  targets_[key_of(target->name)] = target;
  job_.note_created(target->name);
}

void Subtask::alter(Target& target, const SchemaChange& change) {
  writer_.alter(*target.table, change);
  ++target.generation;
  if (std::holds_alternative<DropTable>(change)) {
    target.table.reset();
    targets_.erase(key_of(target.name));
  }
}

bool Subtask::refresh(Target& target) {
  const bool changed = writer_.refresh(*target.table);
  if (changed) ++target.generation;
  return changed;
}

void Subtask::note_new_values(Target& target) {
  const auto count_dates = [&](RelaxedCounter& counter, uint64_t count, std::string_view kind) {
    if (counter.get() == 0 && count > 0) {
      const bool clamp = values.invalid_dates == values::InvalidDates::kClamp;
      job_.warn_once(fmt::format(
          "{}: StarRocks cannot hold {} date. Such dates are counted, and stored as {}the first or last moment that it "
          "has; source.invalid-dates changes that",
          printable(target.name.text()), kind, clamp ? "" : "NULL, or in a NOT NULL column as "));
    }
    counter.set(count);
  };
  count_dates(zero_dates_, values.zero_dates, "a zero");
  count_dates(infinite_dates_, values.infinite_dates, "an infinite");

  if (values.cut_fractions > 0 && !std::exchange(fractions_noted_, true)) {
    job_.warn_once(fmt::format("{}: StarRocks keeps times to the microsecond, so further digits are cut off",
                               printable(target.name.text())));
  }

  if (const std::string column = std::exchange(values.doubtful_column, {}); !column.empty()) {
    job_.warn_once(fmt::format(
        "{}: column '{}' gets strings of digits, and reads them as numbers, but they could be Debezium's packed "
        "decimals. If decimal.handling.mode is precise, they are stored wrong: give the column the type "
        "decimal-base64(SCALE) in source-types, and load them again. Otherwise the type decimal ends this warning",
        printable(target.name.text()), printable(column)));
  }

  const bool met_instant = std::exchange(instants_noted_, values.instants) != values.instants;
  if (met_instant && !job_.settings().pipeline.time_zone_set && !std::exchange(target.has_instants, true) &&
      !job_.created(target.name)) {
    job_.warn_once(
        "instants are going into an existing table in UTC. If Flink filled that table, it used its host's zone: set "
        "pipeline.local-time-zone to the table's zone, or to UTC to end this warning");
  }
  values_noted_ = values_met();
}

void Subtask::add_to(Counters& counters) const {
  counters.skipped_changes += skipped_changes.get();
  counters.ignored_deletes += ignored_deletes.get();
  counters.zero_dates += zero_dates_.get();
  counters.infinite_dates += infinite_dates_.get();
}

}  // namespace starsink::pipeline
