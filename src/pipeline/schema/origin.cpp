#include "pipeline/schema/origin.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/job_fault.h"
#include "base/text.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxOriginNames = 16;

bool lacks_name(const std::vector<std::string>& names, const std::string& name) {
  return names.size() < kMaxOriginNames && std::ranges::find(names, name) == names.end();
}

const std::string& job_name_of(const TableMapping& mapping) { return mapping.subtask.job.settings().sink.job_name; }

std::optional<std::string> unordered_partition(const TableMapping& mapping, const TableOrigin& origin) {
  const auto* in_step = mapping.traits.in_step;
  const bool is_sequenced = in_step != nullptr && !in_step->empty();
  for (const std::string& name : origin.partitions) {
    if (mapping.traits.repeats && (is_sequenced ? !in_step->contains(name) : name != mapping.partition))
      return printable(name);
  }
  return std::nullopt;
}

}  // namespace

std::string origin_name(const SourceTable& source) { return source.full_id(); }

TableRecord record_of_new_table(const TableMapping& mapping) {
  TableRecord record;
  record.origin.created = true;
  // A dead letter names its target, and not the source that it came from.
  if (!mapping.traits.from_dead_letters) record.origin.sources.push_back(origin_name(mapping.source));
  record.origin.jobs.push_back(job_name_of(mapping));
  if (mapping.traits.repeats) record.origin.partitions.emplace_back(mapping.partition);
  const auto& dropped = mapping.subtask.dropped_tables;
  if (const auto found = dropped.find(mapping.target->name.text()); found != dropped.end())
    record.origin.predecessor = found->second;
  record.origin.zone = mapping.subtask.job.settings().sink.time_zone;
  mapping.subtask.job.excluded_columns().update(*mapping.target, record.origin);
  return record;
}

const TableOrigin& origin_of(const TableMapping& mapping) { return mapping.target->record.origin; }

bool update_record(const TableMapping& mapping, const std::function<void(TableRecord&)>& change) {
  return mapping.subtask.update_record(*mapping.target, mapping.traits, change);
}

void demand_record(const TableMapping& mapping, const std::string& what,
                   const std::function<void(TableRecord&)>& change) {
  Target& target = *mapping.target;
  const TableOrigin before = target.record.origin;
  const config::SourceSettings& source = mapping.subtask.job.settings().source;
  const bool whole_files = !source.paths.empty() && !source.follow;
  if (update_record(mapping, change) || (whole_files && target.schema().keyed())) return;
  target.record.origin = before;  // An HTTP request that is sent again must be refused again.
  TableRecord wanted = mapping.subtask.stored_record(target);
  change(wanted);
  const std::string comment = wanted.comment();
  throw JobFault(
      Error(ErrorKind::kConfig,
            fmt::format("table {0}: later runs must know that {1}, but starsink cannot note that in the table's "
                        "comment. Run 'GRANT ALTER ON TABLE {0} TO USER ...' and leave sink.ddl.enabled on; or have "
                        "an administrator set the comment to: {2}",
                        printable(target.name.text()), what, printable(comment, comment.size()))));
}

bool may_update_record(const TableMapping& mapping) {
  Subtask& subtask = mapping.subtask;
  const std::lock_guard lock(subtask.job.record_mutex);
  return subtask.writer.set_comment(*mapping.target->table, subtask.writer.read_comment(*mapping.target->table));
}

void note_source(const TableMapping& mapping) {
  mapping.subtask.job.note_mapping(mapping.source, mapping.target->name);
  const TableOrigin& known = origin_of(mapping);
  const std::string source = origin_name(mapping.source);
  const std::string& job = job_name_of(mapping);
  const std::string partition(mapping.partition);
  const auto lacks_partition = [&](const TableOrigin& origin) {
    return mapping.traits.repeats && origin.partitions.size() < 2 && lacks_name(origin.partitions, partition);
  };
  if (!known.created || !(lacks_name(known.sources, source) || lacks_name(known.jobs, job) || lacks_partition(known)))
    return;
  update_record(mapping, [&](TableRecord& record) {
    if (lacks_name(record.origin.sources, source)) record.origin.sources.push_back(source);
    if (lacks_name(record.origin.jobs, job)) record.origin.jobs.push_back(job);
    if (lacks_partition(record.origin)) record.origin.partitions.push_back(partition);
  });
}

std::optional<std::string> why_not_own(const TableMapping& mapping) {
  const Target& target = *mapping.target;
  const std::string source = origin_name(mapping.source);
  const auto other_than = [](const std::vector<std::string>& names, std::string_view own) {
    const auto other = std::ranges::find_if(names, [&](const std::string& name) { return name != own; });
    return other == names.end() ? std::nullopt : std::optional(printable(*other));
  };
  const TableOrigin stored = mapping.subtask.stored_record(target).origin;
  for (const TableOrigin* origin : {&stored, &origin_of(mapping)}) {
    if (!origin->created) return "nothing shows that starsink created the target, so it may hold other rows";
    if (const auto other = other_than(origin->sources, source))
      return fmt::format("the target also holds the rows of source table {}", *other);
    if (const auto other = other_than(origin->jobs, job_name_of(mapping)))
      return other->empty() ? "a job without a name has also written to the target"
                            : fmt::format("job '{}' has also written to the target", *other);
    if (const auto other = unordered_partition(mapping, *origin)) {
      return *other == mapping.partition
                 ? "later rows of the table reached Kafka first, and are stored"
                 : fmt::format("partition {} also carries the table's rows, in no order with this one", *other);
    }
  }
  if (mapping.subtask.job.has_had_other_sources(mapping.source, target.name))
    return "the target also holds the rows of other source tables";
  return std::nullopt;
}

std::string how_to_order(const TableMapping& mapping) {
  const auto other = unordered_partition(mapping, origin_of(mapping));
  if (!other || mapping.traits.in_step == nullptr || !mapping.traits.from_database) return "";
  if (*other == mapping.partition) {
    return ". Removing also takes what has come after this change. To keep that, read all topics again from before "
           "this change: run 'starsink reset PIPELINE', and move the group's offsets back";
  }
  return fmt::format(
      ". Removing also takes what has come after this change. To keep that, run one process alone, and have it read "
      "the topic of {} again from before this change: run 'starsink reset PIPELINE --partition NAME' for each of its "
      "other partitions, and move the group's offsets back",
      *other);
}

}  // namespace starsink::pipeline
