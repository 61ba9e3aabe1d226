#include "pipeline/schema/table_editor.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/state/bad_names.h"
#include "pipeline/state/row_identity.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

/// The name that the change gives to a column, or null.
const std::string* new_name_in(const SchemaChange& change) {
  if (const auto* add = std::get_if<AddColumn>(&change)) return &add->column.name;
  const auto* rename = std::get_if<RenameColumn>(&change);
  return rename != nullptr ? &rename->to : nullptr;
}

/// Identifies a change that a row can ask for. It is empty for the others, which come only once.
std::string request_for(const SchemaChange& change) {
  if (const auto* add = std::get_if<AddColumn>(&change)) return "add " + add->column.name;
  const auto* widen = std::get_if<WidenColumn>(&change);
  return widen != nullptr ? fmt::format("widen {} {} {}", widen->name, widen->type.sql(), widen->nullable) : "";
}

}  // namespace

std::string TableEditor::about_column(std::string_view action, std::string_view column) {
  return fmt::format("{} column '{}'", action, printable(column));
}

const Column* TableEditor::find(std::string_view name) const {
  const auto index = target_.find_column(name);
  return index ? &target_.schema().columns[*index] : nullptr;
}

bool TableEditor::holds_values(std::string_view column) {
  finish_changes();
  return subtask_.writer.has_row(*target_.table, {}, target_.find_column(column)).value_or(true);
}

bool TableEditor::may_hold_values(std::string_view column) {
  if (target_.written && subtask_.dry_run) return true;  // A dry run stores nothing.
  return holds_values(column) || subtask_.writer.has_open_row(*target_.table);
}

bool TableEditor::holds_row(const Cells& cells) {
  finish_changes();
  std::vector<Cell> equal;
  for (const auto& [column, json] : cells) equal.push_back({column, std::string_view(json)});
  return subtask_.writer.has_row(*target_.table, equal).value_or(false);
}

std::optional<std::string> TableEditor::stored_form(const SourceType& type, Value value, const Column& column) const {
  if (is_blank(value)) return "null";
  values::EncoderState state = subtask_.encoding;  // A copy, so that nothing is counted twice.
  try {
    std::string buffer;
    const std::string json(values::Encoder(type, column, state).encode(value, buffer));
    return values::holds_cell(column.type, json) ? std::optional(json) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

TableEditor::Cells TableEditor::comparable_cells(const Image& image) const {
  constexpr size_t kLongestCompared = 1024;
  Cells cells;
  for (size_t i = 0; i < image.values.size(); ++i) {
    const SourceColumn source = mapping_.resolve(image.shape->columns[i]);
    const auto index = target_.includes(source.name) ? target_.find_column(source.name) : std::nullopt;
    if (!index || is_unchanged(image.values[i]) || !is_comparable(target_.schema().columns[*index])) continue;
    const auto json = stored_form(source.type, image.values[i], target_.schema().columns[*index]);
    if (json && json->size() <= kLongestCompared) cells[*index] = *json;
  }
  return cells;
}

TableEditor::Cells TableEditor::key_of(const Image& image) const {
  const std::vector<Column>& columns = target_.schema().columns;
  Cells key = comparable_cells(image);
  std::erase_if(key, [&](const auto& cell) { return !columns[cell.first].key; });
  const bool is_whole = std::cmp_equal(key.size(), std::ranges::count_if(columns, &Column::key));
  return is_whole && target_.schema().keyed() ? key : Cells();
}

bool TableEditor::mirrors_source() const {
  return behavior_ == Behavior::kFollow || behavior_ == Behavior::kEvolve || behavior_ == Behavior::kTryEvolve;
}

bool TableEditor::keeps_columns() const {
  const bool evolves = behavior_ == Behavior::kEvolve || behavior_ == Behavior::kTryEvolve;
  return behavior_ == Behavior::kLenient || ((evolves || behavior_ == Behavior::kIgnore) && has_other_sources());
}

bool TableEditor::allows(ChangeType type) const {
  return behavior_ != Behavior::kIgnore && behavior_ != Behavior::kException && mapping_.policy().allows(type);
}

bool TableEditor::check_allowed(ChangeType type, const std::string& what) {
  if (allows(type)) return true;
  const std::string change = fmt::format("source table {} {}", printable(mapping_.source.id), what);
  if (behavior_ == Behavior::kException && mapping_.policy().allows(type)) {
    if (skips(mapping_, change)) return false;
    const bool empties = type == ChangeType::kTruncateTable || type == ChangeType::kDropTable;
    stop_for_repair(
        mapping_,
        fmt::format("{}: {}, and pipeline.schema.change.behavior is exception. Choose another behavior, or name "
                    "the change in exclude.schema.changes",
                    printable(target_.name.text()), change),
        empties ? Repair::kMayEmpty : Repair::kKeepsRows);
  }
  warn(change + ", which is not applied" + why_not_allowed(type));
  return false;
}

std::string TableEditor::why_not_allowed(ChangeType type) const {
  const config::PipelineSettings& policy = mapping_.policy();
  if (behavior_ == Behavior::kIgnore)
    return " because pipeline.schema.change.behavior is ignore. To apply such changes, set it to follow";
  if (policy.exclude_schema_changes && policy.exclude_schema_changes->contains(type))
    return " because sink.exclude.schema.changes has it. To apply such changes, take it out of that list";
  if (const auto& included = policy.include_schema_changes; included && !included->empty() && !included->contains(type))
    return " because sink.include.schema.changes lacks it. To apply such changes, add it to that list";
  return " because pipeline.schema.change.behavior is lenient. To apply TRUNCATE and DROP TABLE, set "
         "sink.exclude.schema.changes: []";
}

std::optional<Error> TableEditor::known_refusal(const SchemaChange& change) const {
  const std::string* name = new_name_in(change);
  if (const auto problem = name != nullptr ? column_name_problem(target_.name, *name) : std::nullopt) return *problem;
  return target_.refused_changes.find(request_for(change));
}

void TableEditor::demand_addable(const std::string& column) const {
  const auto refusal = behavior_ == Behavior::kTryEvolve ? std::nullopt : known_refusal(AddColumn{{.name = column}});
  if (refusal) throw BadName(refusal->what());
}

/// Whether the run can go on if the server refuses the change. A queued change that fails would fail the subtask.
bool TableEditor::needs_outcome(const SchemaChange& change) const {
  if (subtask_.dry_run) return false;
  if (job_.bad_row_policy(mapping_.partition).verdict == Verdict::kRefuse) return true;
  const std::string* name = new_name_in(change);
  if (name != nullptr && (is_doubtful_column_name(*name) || target_.schema().columns.size() >= kUsualColumnLimit))
    return true;
  return behavior_ == Behavior::kTryEvolve;
}

/// Returns why StarRocks cannot make the change, as far as that is known by the return.
std::optional<Error> TableEditor::attempt(const SchemaChange& change) {
  if (auto known = known_refusal(change)) return known;
  if (mapping_.traits.trial) throw DdlNeeded{};
  if (needs_outcome(change)) {
    std::optional<Error> refusal = subtask_.try_alter(target_, change);
    // Any other refusal is reported, and its cause may be mended before the change comes again.
    const bool is_final = refusal && (refusal->kind() == ErrorKind::kBadData || behavior_ == Behavior::kTryEvolve);
    if (const std::string request = request_for(change); is_final && !request.empty())
      target_.refused_changes.add(request, *refusal);
    return refusal;
  }
  try {
    subtask_.alter(target_, change);
    return std::nullopt;
  } catch (const Error& error) {
    subtask_.writer.throw_if_failed();
    // The change of a parked table must wait in the source, so no setting may skip it.
    if (error.kind() != ErrorKind::kConfig || subtask_.writer.parked_error(target_.name)) throw;
    return error;
  }
}

bool TableEditor::apply(const SchemaChange& change) {
  const std::optional<Error> refusal = attempt(change);
  if (!refusal) return true;
  // A refused DROP TABLE has already taken the table's rows out of open transactions.
  if (behavior_ != Behavior::kTryEvolve || std::holds_alternative<DropTable>(change)) {
    const bool has_id = !mapping_.statement.empty() && !std::holds_alternative<DropTable>(change);
    if (has_id && skips(mapping_, refusal->what())) return false;
    const std::string message = refusal->what() + (has_id ? how_to_skip(mapping_) : "");
    if (refusal->kind() == ErrorKind::kBadData) throw BadName(message);
    throw Error(refusal->kind(), message);
  }
  warn(fmt::format("try_evolve skips a change: {}", refusal->what()));
  return false;
}

bool TableEditor::add_column(Column column) {
  if (!lineage_.was_called(column.name)) return apply(AddColumn{std::move(column)});
  // StarRocks knows a column by its first name for ever, so it cannot add that name again, but can rename to it.
  const std::string name = column.name;
  const std::string prefix = name + "__starsink_";
  const std::vector<Column>& columns = target_.schema().columns;
  const auto left_by_crash = std::ranges::find_if(columns, [&](const Column& c) { return c.name.starts_with(prefix); });
  const auto now = static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
  column.name = left_by_crash != columns.end() ? left_by_crash->name : fmt::format("{}{:x}", prefix, now);
  return apply(AddColumn{column}) && apply(RenameColumn{column.name, name});
}

void TableEditor::make_nullable(const std::string& name) {
  const Column* current = find(name);
  if (current->nullable || current->key || !allows(ChangeType::kAlterColumnType)) return;
  apply(WidenColumn{current->name, current->type, true});
}

void TableEditor::finish_changes() { subtask_.writer.flush(); }

bool TableEditor::store_lineage(const std::vector<RenameColumn>& unfinished) {
  return update_record(mapping_, [&](TableRecord& stored) {
    stored.steps = lineage_.steps();
    stored.unfinished = unfinished;
  });
}

void TableEditor::record(ColumnStep step) {
  if (mapping_.traits.trial) throw DdlNeeded{};
  // Before the end of the steps, a change is an old one that the record had no room for.
  if (lineage_.retraces() && lineage_.epoch() < lineage_.steps().size()) return;
  const std::string kept = step.kept ? step.dropped : "";
  lineage_.append(std::move(step));
  ++target_.generation;
  if (store_lineage() || kept.empty()) return;
  demand_record(mapping_, fmt::format("the source has dropped column '{}', whose values stay", printable(kept)),
                [&](TableRecord& stored) { stored.steps = lineage_.steps(); });
}

bool TableEditor::pass_if_repeated(uint64_t stamp) {
  const auto step = lineage_.find(stamp, mapping_.traits.repeats);
  if (!step) return false;
  ++target_.generation;
  if (lineage_.pass(*step)) return true;
  store_lineage();
  throw FatalDataError(fmt::format(
      "{}: the rows of source table {} before this statement are older than a rename that the target has followed, but "
      "nothing in them showed that, so some of their values are in the wrong columns. Read the input again from the "
      "same place, which now puts them right",
      printable(target_.name.text()), printable(mapping_.source.id)));
}

void TableEditor::refuse(const std::string& what, std::string_view remedy, Repair repair) {
  const std::string problem = fmt::format("source table {} {}", printable(mapping_.source.id), what);
  if (behavior_ == Behavior::kTryEvolve) return warn("try_evolve goes on, although " + problem);
  if (skips(mapping_, problem)) return;
  stop_for_repair(mapping_, fmt::format("{}: {}. {}", printable(target_.name.text()), problem, remedy), repair);
}

void TableEditor::warn(std::string_view message) {
  job_.warn_once(fmt::format("{}: {}", printable(target_.name.text()), message));
}

}  // namespace starsink::pipeline
