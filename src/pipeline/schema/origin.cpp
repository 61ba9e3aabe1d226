#include "pipeline/schema/origin.h"

#include <algorithm>
#include <mutex>
#include <vector>

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxOriginNames = 16;

bool lacks_name(const std::vector<std::string>& names, const std::string& name) {
  return names.size() < kMaxOriginNames && std::ranges::find(names, name) == names.end();
}

const std::string& job_name_of(const TableMapping& mapping) { return mapping.subtask.job.settings().sink.job_name; }

}  // namespace

std::string origin_name(const SourceTable& source) { return source.id; }

TableRecord record_of_new_table(const TableMapping& mapping) {
  TableRecord record;
  record.origin.created = true;
  // A dead letter names its target, and not the source that it came from.
  if (!mapping.traits.from_dead_letters) record.origin.sources.push_back(origin_name(mapping.source));
  record.origin.jobs.push_back(job_name_of(mapping));
  record.origin.zone = mapping.subtask.job.settings().sink.time_zone;
  return record;
}

const TableOrigin& origin_of(const TableMapping& mapping) { return mapping.target->record.origin; }

bool update_record(const TableMapping& mapping, const std::function<void(TableRecord&)>& change) {
  Target& target = *mapping.target;
  Writer& writer = mapping.subtask.writer;
  const std::lock_guard lock(mapping.subtask.job.record_mutex);
  TableRecord record = mapping.subtask.stored_record(target);
  const std::string before = record.comment();
  change(record);
  const std::string after = record.comment();
  if (after != before && mapping.traits.trial) throw DdlNeeded{};
  target.record.origin = record.origin;
  return after == before || writer.set_comment(*target.table, after);
}

void note_source(const TableMapping& mapping) {
  mapping.subtask.job.note_mapping(mapping.source, mapping.target->name);
  const TableOrigin& known = origin_of(mapping);
  const std::string source = origin_name(mapping.source);
  const std::string& job = job_name_of(mapping);
  if (!known.created || !(lacks_name(known.sources, source) || lacks_name(known.jobs, job))) return;
  update_record(mapping, [&](TableRecord& record) {
    if (lacks_name(record.origin.sources, source)) record.origin.sources.push_back(source);
    if (lacks_name(record.origin.jobs, job)) record.origin.jobs.push_back(job);
  });
}

bool holds_only_own_rows(const TableMapping& mapping) {
  const Target& target = *mapping.target;
  const auto is_own = [&](const TableOrigin& origin) {
    return origin.created && origin.sources == std::vector{origin_name(mapping.source)} &&
           origin.jobs == std::vector{job_name_of(mapping)};
  };
  return is_own(origin_of(mapping)) && !mapping.subtask.job.has_had_other_sources(mapping.source, target.name) &&
         is_own(mapping.subtask.stored_record(target).origin);
}

}  // namespace starsink::pipeline
