#include "pipeline/schema/renaming.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/removal.h"

namespace starsink::pipeline {
namespace {

bool is_renamed_in(const std::vector<RenameColumn>& renames, std::string_view name) {
  return std::ranges::any_of(renames, [&](const RenameColumn& one) { return equals_ignoring_case(one.from, name); });
}

/// Orders renames that happen at once so that each finds its new name free. A cycle goes by way of a spare name.
std::vector<RenameColumn> one_by_one(std::vector<RenameColumn> renames) {
  std::vector<RenameColumn> sequence;
  while (!renames.empty()) {
    const auto free =
        std::ranges::find_if(renames, [&](const RenameColumn& one) { return !is_renamed_in(renames, one.to); });
    if (free != renames.end()) {
      sequence.push_back(*free);
      renames.erase(free);
    } else {
      sequence.push_back({renames.front().from, renames.front().from + "__starsink"});
      renames.front().from = sequence.back().to;
    }
  }
  return sequence;
}

}  // namespace

void Renaming::rename(ColumnStep step) {
  catch_up();
  if (pass_if_repeated(step.stamp)) return;

  std::vector<RenameColumn> wanted;
  std::vector<RenameColumn> made;
  for (const RenameColumn& one : step.renames) {
    if (find(one.from) != nullptr) {
      if (check_renamed(one)) wanted.push_back(one);
    } else if (find(one.to) != nullptr && target_.includes(one.from) && !lineage_.was_called(one.from, one.to)) {
      made.push_back(one);  // By hand, or by a release that kept no record.
    }
  }
  const auto takes_anothers_name = [&](const RenameColumn& one) { return is_renamed_in(wanted, one.to); };
  const bool exchanges = std::ranges::any_of(wanted, takes_anothers_name);
  if (exchanges && (has_other_sources() || origin_of(mapping_).partitions.size() > 1)) {
    return refuse(
        "gave one column the name of another, but other source tables or partitions also feed the target, and may "
        "still "
        "use the names as they were",
        "Drop the target, and load it again from a new snapshot; or set pipeline.schema.change.behavior: lenient, "
        "which leaves the stored values under the old names");
  }
  for (const RenameColumn& one : wanted) {
    if (!takes_anothers_name(one) && !free_name(one)) return;
  }
  if (wanted.empty() && made.empty()) return;
  if (mapping_.traits.trial) throw DdlNeeded{};

  finish_changes();  // Under exactly-once, no row from before the rename is then read again.
  step.renames = wanted;
  step.renames.insert(step.renames.end(), made.begin(), made.end());
  lineage_.append(std::move(step));
  ++target_.generation;
  const std::vector<RenameColumn> sequence = one_by_one(wanted);
  try {
    if (store_lineage(sequence) || !exchanges) return carry_out(sequence);
  } catch (const Error&) {
    subtask_.writer.throw_if_failed();
    // If no rename has been made, none may be left for later rows or runs to follow.
    if (exchanges || sequence.empty() || find(sequence.front().from) == nullptr) throw;
    lineage_.retract();
    store_lineage();
    throw;
  }
  lineage_.retract();
  refuse("gave one column the name of another, which starsink follows only if it can note that in the target's comment",
         "Grant it ALTER on the target, and leave sink.ddl.enabled on");
}

bool Renaming::check_renamed(const RenameColumn& rename) {
  const Column old = *find(rename.from);
  const std::string what = about_column("renamed", rename.from);
  // `lenient` adds the new name and leaves the old column NULL. A key column cannot be NULL, so it is renamed instead.
  const bool in_key = old.key && target_.schema().keyed();
  const bool name_is_free = find(rename.to) == nullptr;
  if (target_.includes(rename.to) && (!keeps_columns() || (in_key && name_is_free && !has_other_sources())))
    return check_allowed(ChangeType::kRenameColumn, what);
  if (target_.includes(rename.to) && name_is_free && check_allowed(ChangeType::kAddColumn, what))
    add_column({.name = rename.to, .type = old.type, .default_value = old.default_value});
  make_nullable(rename.from);
  return false;
}

bool Renaming::free_name(const RenameColumn& rename) {
  if (find(rename.to) == nullptr) return true;
  const bool may_go =
      Removal(mapping_).is_listed_as_dropped(rename.to) || (!find(rename.to)->key && !holds_values(rename.to));
  if (may_go) return apply(DropColumn{rename.to});
  refuse(
      fmt::format("renamed column '{}' to '{}', but the target has both", printable(rename.from), printable(rename.to)),
      fmt::format("If the values under '{1}' may go, list it in the table's dropped-columns for one run. Otherwise "
                  "move the old values there yourself, drop '{0}', and give the table `renamed-columns: {{{0}: {1}}}`"
                  "; or keep both with pipeline.schema.change.behavior: lenient",
                  printable(rename.from), printable(rename.to)));
  return false;
}

/// The record lists `sequence`. The first rename has been made if its old name is gone, since only a later one can
/// bring that name back.
void Renaming::carry_out(std::vector<RenameColumn> sequence) {
  while (!sequence.empty()) {
    const RenameColumn next = sequence.front();
    sequence.erase(sequence.begin());
    if (find(next.from) != nullptr && !apply(next)) {
      lineage_.retract();
      sequence.clear();
    }
    finish_changes();
    store_lineage(sequence);
  }
}

void Renaming::finish_earlier() {
  if (target_.record.unfinished.empty() || lineage_.steps().empty()) return;
  if (mapping_.traits.trial) throw DdlNeeded{};
  const std::vector<RenameColumn> sequence = std::exchange(target_.record.unfinished, {});
  // A server that cannot rename columns has stopped the earlier run, and the user has then changed the settings.
  const RenameColumn& first = sequence.front();
  const bool untouched = find(first.from) != nullptr && first.from == lineage_.steps().back().renames.at(0).from;
  if (untouched && (keeps_columns() || !allows(ChangeType::kRenameColumn))) {
    lineage_.retract();
    store_lineage();
  } else {
    carry_out(sequence);
  }
}

void Renaming::catch_up() {
  const TableRecord stored = subtask_.stored_record(target_);
  if (!stored.unfinished.empty()) return;
  const std::vector<ColumnStep>& known = lineage_.steps();
  const auto is_known = [&](const ColumnStep& step) {
    return std::ranges::find(known, step.stamp, &ColumnStep::stamp) != known.end();
  };
  for (auto step = std::find_if(stored.steps.rbegin(), stored.steps.rend(), is_known).base();
       step != stored.steps.end(); ++step) {
    lineage_.adopt(*step);
    ++target_.generation;
    // The server has the new names already, so these change only this subtask's view of the table.
    for (const RenameColumn& one : step->renames) {
      if (find(one.from) != nullptr && find(one.to) == nullptr) apply(one);
    }
  }
}

}  // namespace starsink::pipeline
