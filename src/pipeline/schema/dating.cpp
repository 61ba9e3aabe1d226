#include "pipeline/schema/dating.h"

#include <string>
#include <utility>

#include "base/stable_hash.h"
#include "pipeline/schema/removal.h"
#include "pipeline/schema/renaming.h"

namespace starsink::pipeline {
namespace {

uint64_t landmark_of(const Change& change, uint64_t place) {
  return stable_hash(std::to_string(place), hash_of_change(change));
}

}  // namespace

uint64_t hash_of_change(const Change& change) {
  uint64_t hash = stable_hash(change.op == Op::kDelete ? "delete" : "store");
  for (const Image& image : {change.after, change.before}) {
    for (size_t i = 0; i < image.values.size(); ++i)
      hash = stable_hash(image.values[i].view(), stable_hash(image.shape->columns[i].name, hash));
  }
  return hash;
}

void prepare_target(const TableMapping& mapping, const Change& change, uint64_t place) {
  Target& target = *mapping.target;
  if (!target.table) return;
  Renaming(mapping).finish_earlier();
  if (mapping.traits.from_dead_letters) return;
  Removal(mapping).check_not_dropped();
  if (target.table && !target.lineage.first_row())
    Removal(mapping).drop_successor(change.after ? change.after : change.before, landmark_of(change, place));
}

void Dating::date(const Change& change, uint64_t place) {
  const bool may_leave_out = change.absent_unchanged || change.may_omit_nulls || mapping_.traits.omits_nulls;
  RowSigns signs{.is_old_image = !change.after,
                 .complete = change.after && mapping_.traits.from_database && !may_leave_out,
                 .landmark = lineage_.first_row() ? 0 : landmark_of(change, place)};
  for (const SourceColumn& column : change.shape().columns) signs.names.push_back(column.name);
  if (lineage_.date_row(signs)) store_lineage();
}

void Dating::skip(const Ddl& ddl) {
  if (pass_if_repeated(ddl.stamp) || ddl.kind != Ddl::Kind::kRenameColumn) return;
  // A release that kept no record has made the rename. Late rows may still have the old name.
  ColumnStep step{.stamp = ddl.stamp};
  for (const RenameColumn& one : ddl.renames) {
    if (find(one.from) == nullptr && find(one.to) != nullptr && lineage_.last_step_of(one.from) == nullptr)
      step.renames.push_back(one);
  }
  if (!step.renames.empty()) lineage_.append(std::move(step));
}

}  // namespace starsink::pipeline
