#include "pipeline/schema/statement_stop.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/stable_hash.h"
#include "base/text.h"

namespace starsink::pipeline {

std::string statement_id(const ChangeSinkOptions& options, const ChangeTags& tags, const TableName& target) {
  if (!options.traits.ordered && tags.statement == 0) return "";
  // A client may send the statement again in another line of another request.
  const std::string place = options.traits.ordered ? fmt::format("{} {}", options.partition, tags.place) : "";
  constexpr int kUnusedBits = 24;
  // The letter keeps YAML from reading it as a number.
  return fmt::format("s{:010x}", stable_hash(target.text(), stable_hash(place, tags.statement)) >> kUnusedBits);
}

bool is_skipped(const TableMapping& mapping) {
  return !mapping.statement.empty() && std::ranges::count(mapping.policy().skip_statements, mapping.statement) > 0;
}

bool skips(const TableMapping& mapping, std::string_view problem) {
  if (!is_skipped(mapping)) return false;
  mapping.subtask.job.warn_once(fmt::format("{}: going past statement {}, as pipeline.skip-statements says: {}",
                                            printable(mapping.target->name.text()), mapping.statement, problem));
  return true;
}

std::string how_to_skip(const TableMapping& mapping) {
  if (mapping.statement.empty()) return "";
  return fmt::format(
      ". To go past this one statement, and leave undone what stops the run, set "
      "pipeline.skip-statements: [{}]",
      mapping.statement);
}

bool guard_from_rereading(const TableMapping& mapping, Repair repair) {
  const Target& target = *mapping.target;
  // Other sources go on from what they have acknowledged, and a keyless table has its positions anyway.
  if (mapping.traits.repeats || mapping.traits.from_dead_letters || mapping.subtask.dry_run || !target.table ||
      !target.schema().keyed())
    return true;
  const bool is_stored =
      mapping.subtask.writer.store_position(*target.table, std::string(mapping.partition), repair == Repair::kMayEmpty);
  // The partitions of a marked input may have given the table rows through other subtasks, which store nothing now.
  const config::Settings& settings = mapping.subtask.job.settings();
  return is_stored && (settings.sink.parallelism == 1 || settings.source.transactions != config::Transactions::kMarked);
}

void stop_for_repair(const TableMapping& mapping, const std::string& message, Repair repair) {
  constexpr std::string_view kRestartUndoesRepair =
      ". No position is kept for this target, so reading its earlier changes again undoes a repair by hand. Give later "
      "runs only the input from this statement's transaction on, where the statement has another id. Or read a file, "
      "with pipeline.parallelism 1 and an account that may read the target and keep starsink_positions, and run to "
      "this stop before the repair";
  const bool is_safe = mapping.statement.empty() || guard_from_rereading(mapping, repair);
  throw FatalDataError(fmt::format("{}{}{}", message, is_safe ? "" : kRestartUndoesRepair, how_to_skip(mapping)));
}

std::string how_to_keep_values(const TableMapping& mapping) {
  if (!mapping.statement.empty()) return "";
  return ". To go on with the stored values as they are, set pipeline.schema.change.behavior: evolve, with "
         "sink.exclude.schema.changes: [truncate.table, drop.table] so that it removes no rows";
}

std::string quoted_statement(const TableMapping& mapping, const Ddl& ddl) {
  return mapping.subtask.job.settings().sink.sanitize_error_log ? "" : ": " + printable(ddl.statement);
}

void refuse_step(const TableMapping& mapping, const Ddl& ddl) {
  using enum config::SchemaChangeBehavior;
  const std::string target = printable(mapping.target->name.text());
  const bool replaces = ddl.kind == Ddl::Kind::kRenameTable;
  const std::string problem =
      (replaces ? fmt::format("source table {} was replaced by {}, which may have other rows, since nothing shows that "
                              "an online schema change has filled it",
                              printable(mapping.source.id), printable(ddl.other.id))
                : fmt::format("cannot follow a change to {}", printable(mapping.source.id))) +
      quoted_statement(mapping, ddl);
  const auto behavior = mapping.policy().schema_change_behavior;
  if (behavior == kIgnore || behavior == kTryEvolve) return mapping.subtask.job.warn_once(target + ": " + problem);
  if (skips(mapping, problem)) return;
  stop_for_repair(mapping,
                  fmt::format("{}: {}. {}", target, problem,
                              replaces ? "Unless it has the same rows, give the target the new ones first"
                                       : "If the target needs the change, make it by hand first"),
                  replaces ? Repair::kMayEmpty : Repair::kKeepsRows);
}

}  // namespace starsink::pipeline
