#include "pipeline/state/table_record.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>

#include "base/job_fault.h"
#include "base/stable_hash.h"
#include "base/text.h"
#include "starsink/error.h"

// A record looks like "[starsink/1 created source=shop.t job= zone=UTC step=1f3a rename=a,b]". The words that follow a
// `step` describe that step.

namespace starsink::pipeline {
namespace {

constexpr std::string_view kRecordStart = "[starsink/";
constexpr int kRecordVersion = 1;
constexpr size_t kMaxStoredSteps = 32;

/// Percent-encodes each byte that could be a separator, or need an escape in SQL.
std::string record_word(std::string_view text) {
  std::string word;
  for (const char c : text) {
    if (is_letter(c) || is_digit(c) || contains("_.-/:+", {&c, 1})) {
      word += c;
    } else {
      append_hex(word += '%', {&c, 1});
    }
  }
  return word;
}

uint64_t record_number(std::string_view hex) {
  uint64_t number = 0;
  std::from_chars(hex.data(), hex.data() + hex.size(), number, 16);
  return number;
}

std::string record_text(std::string_view word) {
  std::string text;
  for (size_t i = 0; i < word.size(); ++i) {
    const bool encoded = word[i] == '%';
    text += encoded ? static_cast<char>(record_number(word.substr(i + 1, 2))) : word[i];
    if (encoded) i += 2;
  }
  return text;
}

void read_record_word(std::string_view word, TableRecord& record) {
  const std::string_view key = word.substr(0, word.find('='));
  const std::string_view value = word.substr(std::min(key.size() + 1, word.size()));
  const size_t comma = std::min(value.find(','), value.size());
  const std::string first = record_text(value.substr(0, comma));
  const std::string second = record_text(value.substr(std::min(comma + 1, value.size())));

  if (key == "created") record.origin.created = true;
  if (key == "source") record.origin.sources.push_back(first);
  if (key == "job") record.origin.jobs.push_back(first);
  if (key == "partition") record.origin.partitions.push_back(first);
  if (key == "replaces") record.origin.predecessor = record_number(first);
  if (key == "zone") record.origin.zone = first;
  if (key == "gone") record.origin.dropped_sources[first] = record_number(second);
  if (key == "server") record.origin.server = first;
  if (key == "intruder") record.origin.intruder = record_number(first);
  if (key == "respelled") record.origin.respelled.insert(first);
  if (key == "hides") record.origin.hidden.emplace(first, second);
  if (key == "vacant") record.origin.vacancies.emplace(first, second);
  if (key == "assumed") record.origin.assumed.insert(first);
  if (key == "types") record.origin.declared = first;
  if (key == "since") record.origin.declared_at = record_number(first);
  if (key == "stale") record.origin.stale.emplace(first, second);
  if (key == "rows") record.origin.snapshots[first] = second;
  if (key == "typed") record.origin.retypings.push_back({first, second});
  if (key == "by" && !record.origin.retypings.empty()) record.origin.retypings.back().stamp = record_number(first);
  if (key == "swap") record.origin.swaps.push_back({record_number(first), record_number(second)});
  if (key == "shadow") record.origin.migrations.emplace_back(first, Migration{.shadow = second});
  if (!record.origin.migrations.empty()) {
    Migration& migration = record.origin.migrations.back().second;
    if (key == "alter") migration.alters.push_back({record_number(first), second});
    if (key == "made") migration.created = true;
    if (key == "mirrored") migration.mirrored = true;
    if (key == "foreign") migration.foreign = true;
    if (key == "overflowed") migration.overflowed = true;
    if (key == "began") migration.began = record_number(first);
    if (key == "aside") migration.set_aside = record_number(first);
    if (key == "ended") migration.ended = record_number(first);
  }
  if (key == "todo") record.unfinished.push_back({first, second});
  if (key == "step") record.steps.push_back({.stamp = record_number(first)});
  if (record.steps.empty()) return;
  ColumnStep& step = record.steps.back();
  if (key == "at") step.time = record_number(first);
  if (key == "add") step.added = first;
  if (key == "drop") step.dropped = first;
  if (key == "rename") step.renames.push_back({first, second});
  if (key == "seen") step.from_rows = true;
  if (key == "kept") step.kept = true;
  if (key == "in") step.partition = first;
  if (key == "in") step.place = record_number(second);
  if (key == "order") step.order = record_number(first);
  if (key == "after") step.landmarks.push_back(record_number(first));
}

std::vector<ColumnStep> steps_to_store(std::vector<ColumnStep> steps) {
  while (steps.size() > kMaxStoredSteps) {
    const auto last = std::prev(steps.end());
    const auto plain =
        std::find_if(steps.begin(), last, [](const ColumnStep& step) { return step.renames.empty() && !step.kept; });
    if (plain == last) {
      steps.erase(steps.begin());
      continue;
    }
    // No name changes between the two steps, so the rows before one can stand for the rows before the other.
    if (auto& next = std::next(plain)->landmarks; next.empty()) next = plain->landmarks;
    steps.erase(plain);
  }
  return steps;
}

}  // namespace

std::string type_mark(const Column& column) {
  return fmt::format("{:08x}", stable_hash(column.type.sql(), stable_hash(to_lower(column.name))) & 0xffffffff);
}

bool is_as_declared(const TableOrigin& origin, const Column& column) {
  return contains(origin.declared, type_mark(column));
}

bool predates(uint64_t moment, const TableOrigin& origin) { return moment != 0 && moment < origin.declared_at; }

TableRecord TableRecord::parse(const TableName& table, std::string_view comment) {
  const size_t start = comment.rfind(kRecordStart);
  const size_t end = comment.find(']', start);
  if (end == std::string_view::npos) return {.users_comment = std::string(comment)};

  const size_t first_word = start + kRecordStart.size();
  const std::vector<std::string> words = split(comment.substr(first_word, end - first_word), ' ');
  if (words.empty() || parse_number<int>(words.front()) != kRecordVersion) {
    throw JobFault(
        Error(ErrorKind::kConfig,
              fmt::format("the comment of table {} holds a record in a format that this starsink does not know; "
                          "upgrade starsink",
                          printable(table.text()))));
  }
  TableRecord record;
  record.users_comment = trim(fmt::format("{}{}", comment.substr(0, start), comment.substr(end + 1)));
  for (const std::string& word : words) read_record_word(word, record);
  return record;
}

std::string TableRecord::comment() const {
  std::string text =
      fmt::format("{}{}{}{}", users_comment, users_comment.empty() ? "" : " ", kRecordStart, kRecordVersion);
  const auto add = [&](std::string_view key, std::string_view value) {
    text += fmt::format(" {}={}", key, record_word(value));
  };
  const auto add_pair = [&](std::string_view key, std::string_view first, std::string_view second) {
    add(key, first);
    text += ',' + record_word(second);
  };
  if (origin.created) text += " created";
  for (const std::string& source : origin.sources) add("source", source);
  for (const std::string& job : origin.jobs) add("job", job);
  for (const std::string& partition : origin.partitions) add("partition", partition);
  if (origin.predecessor != 0) add("replaces", fmt::format("{:x}", origin.predecessor));
  if (!origin.zone.empty()) add("zone", origin.zone);
  for (const auto& [source, stamp] : origin.dropped_sources) add_pair("gone", source, fmt::format("{:x}", stamp));
  if (!origin.server.empty()) add("server", origin.server);
  if (origin.intruder != 0) add("intruder", fmt::format("{:x}", origin.intruder));
  for (const std::string& column : origin.respelled) add("respelled", column);
  for (const auto& [excluded, name] : origin.hidden) add_pair("hides", excluded, name);
  for (const auto& [listed, other] : origin.vacancies) add_pair("vacant", listed, other);
  for (const std::string& column : origin.assumed) add("assumed", column);
  if (!origin.declared.empty()) add("types", origin.declared);
  if (origin.declared_at != 0) add("since", fmt::format("{:x}", origin.declared_at));
  for (const auto& [column, cause] : origin.stale) add_pair("stale", column, cause);
  for (const auto& [source, rows] : origin.snapshots) add_pair("rows", source, rows);
  for (const Retyping& retyping : origin.retypings) {
    add_pair("typed", retyping.column, retyping.type);
    add("by", fmt::format("{:x}", retyping.stamp));
  }
  for (const auto& [began, ended] : origin.swaps)
    add_pair("swap", fmt::format("{:x}", began), fmt::format("{:x}", ended));
  for (const auto& [source, migration] : origin.migrations) {
    add_pair("shadow", source, migration.shadow);
    for (const auto& [stamp, sql] : migration.alters) add_pair("alter", fmt::format("{:x}", stamp), sql);
    if (migration.created) text += " made";
    if (migration.mirrored) text += " mirrored";
    if (migration.foreign) text += " foreign";
    if (migration.overflowed) text += " overflowed";
    if (migration.began != 0) add("began", fmt::format("{:x}", migration.began));
    if (migration.set_aside != 0) add("aside", fmt::format("{:x}", migration.set_aside));
    if (migration.ended != 0) add("ended", fmt::format("{:x}", migration.ended));
  }
  for (const RenameColumn& rename : unfinished) add_pair("todo", rename.from, rename.to);
  for (const ColumnStep& step : steps_to_store(steps)) {
    add("step", fmt::format("{:x}", step.stamp));
    if (step.time != 0) add("at", fmt::format("{:x}", step.time));
    if (!step.added.empty()) add("add", step.added);
    if (!step.dropped.empty()) add("drop", step.dropped);
    for (const RenameColumn& rename : step.renames) add_pair("rename", rename.from, rename.to);
    if (step.from_rows) text += " seen";
    if (step.kept) text += " kept";
    if (step.kept && !step.partition.empty()) add_pair("in", step.partition, fmt::format("{:x}", step.place));
    if (step.order != 0) add("order", fmt::format("{:x}", step.order));
    for (const uint64_t landmark : step.landmarks) add("after", fmt::format("{:x}", landmark));
  }
  return text + ']';
}

}  // namespace starsink::pipeline
