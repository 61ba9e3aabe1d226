#include "sink/protocol/progress_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "sink/protocol/stored_rows.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

/// Partial commits share one column with the position's note. Their own notes only let a source verify its input, so a
/// note longer than this is dropped.
constexpr size_t kLongestPartialNote = 200;

/// Returns the start of a stored note in format version 2: "RANK:OFFSET:BYTES:NOTE" for each partial commit, then ";".
std::string partial_commits_as_text(const std::vector<PartialCommit>& partial_commits) {
  std::string text;
  for (const auto& [last_rank, position] : partial_commits)
    text += fmt::format("{}:{}:{}:{}", last_rank, position.offset, position.note.size(), position.note);
  return text + ';';
}

std::optional<uint64_t> take_number(std::string_view& text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto number = parse_number<uint64_t>(text.substr(0, colon));
  text.remove_prefix(colon + 1);
  return number;
}

/// Parses the partial commits and removes them from the start of `note`. Returns nullopt if they are malformed.
std::optional<std::vector<PartialCommit>> take_partial_commits(std::string_view& note) {
  std::vector<PartialCommit> partial_commits;
  while (!note.starts_with(';')) {
    const auto last_rank = take_number(note);
    const auto offset = take_number(note);
    const auto size = take_number(note);
    if (!last_rank || !offset || !size || *size > note.size()) return std::nullopt;
    partial_commits.push_back({*last_rank, {*offset, std::string(note.substr(0, *size))}});
    note.remove_prefix(*size);
  }
  note.remove_prefix(1);
  return partial_commits;
}

}  // namespace

void Progress::advance(uint64_t last_rank, Position reached) {
  retired_at.reset();
  std::erase_if(partial_commits, [&](const PartialCommit& partial) {
    return partial.last_rank <= last_rank && partial.position.offset <= reached.offset;
  });
  if (last_rank == UINT64_MAX) {
    position = std::move(reached);
  } else if (last_committed_rank(reached.offset) < last_rank) {
    if (reached.note.size() > kLongestPartialNote) reached.note.clear();
    partial_commits.push_back({last_rank, std::move(reached)});
  }
}

std::optional<uint64_t> Progress::last_committed_rank(uint64_t offset) const {
  std::optional<uint64_t> last_rank;
  for (const PartialCommit& partial : partial_commits) {
    if (offset <= partial.position.offset) last_rank = std::max(last_rank.value_or(0), partial.last_rank);
  }
  return last_rank;
}

ProgressStore::ProgressStore(Session& session, std::string database)
    : session_(session), database_(std::move(database)), job_key_(stored_key(session.context.config.job_name)) {}

Task<bool> ProgressStore::create_tables(TableAdmin& admin) {
  std::vector<TableSchema> schemas = {
      stored_schema({database_, table_name(kClaims)},
                    {{"partition_key", "VARCHAR(32)"}, {"epoch", "BIGINT"}, {"writer", "VARCHAR(16)"}},
                    {{"partition_name", "STRING"}, {"label_prefix", "VARCHAR(128)"}, {"attempt_window", "INT"}}),
      stored_schema(
          {database_, table_name(kProgress)}, {{"partition_key", "VARCHAR(32)"}},
          {{"partition_name", "STRING"}, {"source_offset", "LARGEINT"}, {"note", "STRING"}, {"retired_at", "BIGINT"}}),
      stored_schema({database_, table_name(kWriters)}, {{"writer", "VARCHAR(16)"}}, {{"last_label", "BIGINT"}}),
  };
  return admin.create_missing(std::move(schemas), stored_table_options(session_.context.config));
}

Task<std::vector<transport::SqlRow>> ProgressStore::select(const char* table, const char* columns,
                                                           Partitions partitions, std::string condition) {
  const TableName name{database_, table_name(table)};
  condition = fmt::format("`job_key` = '{}'{}{}", job_key_, condition, partitions_condition(std::move(partitions)));
  transport::SqlReply reply = co_await select_stored(session_, name, columns, condition, kFormatWithPartialCommits);
  if (!reply.ok()) throw sql_error(reply, "a read of " + name.text());
  co_return std::move(reply.rows);
}

Task<ProgressStore::Claims> ProgressStore::claims(Partitions partitions) {
  const auto rows = co_await select(kClaims, "`partition_name`, `epoch`, `writer`, `label_prefix`, `attempt_window`",
                                    std::move(partitions), "");
  Claims found;
  for (const auto& row : rows) {
    found[row[0].value_or("")].push_back(
        {stored_number(row[1]), row[2].value_or(""), row[3].value_or(""), stored_number(row[4])});
  }
  for (auto& [partition, partition_claims] : found) std::ranges::sort(partition_claims);
  co_return found;
}

Task<std::map<std::string, Progress>> ProgressStore::progress(Partitions partitions) {
  const auto rows =
      co_await select(kProgress, "`partition_name`, `source_offset`, `note`, `retired_at`", std::move(partitions), "");
  std::map<std::string, Progress> found;
  for (const auto& row : rows) {
    Progress& progress = found[row[0].value_or("")];
    std::string_view note = row[2] ? std::string_view(*row[2]) : std::string_view();
    if (stored_number(row.back()) == kFormatWithPartialCommits) {
      auto partial_commits = take_partial_commits(note);
      if (!partial_commits) {
        throw Error(ErrorKind::kConfig, fmt::format("{}.{} has a damaged note for partition {}; restore that row",
                                                    printable(database_), kProgress, printable(row[0].value_or(""))));
      }
      progress.partial_commits = std::move(*partial_commits);
    }
    if (row[1]) progress.position = Position{stored_number(row[1]), std::string(note)};
    if (row[3]) progress.retired_at = std::chrono::sys_seconds(std::chrono::seconds(stored_number(row[3])));
  }
  co_return found;
}

Task<uint64_t> ProgressStore::last_label(std::string writer) {
  const Partitions any;
  const auto rows =
      co_await select(kWriters, "`last_label`", any, " AND `writer` = " + starrocks::quoted_literal(writer));
  co_return rows.empty() ? 0 : stored_number(rows[0][0]);
}

std::string ProgressStore::row(std::string_view fields, bool removes, int format) const {
  return fmt::format(R"({{"job_key":"{}","format_version":{},"job":{},{},"__op":{}}})"
                     "\n",
                     job_key_, format, json_string(session_.context.config.job_name), fields, removes ? 1 : 0);
}

std::string ProgressStore::claim_row(const std::string& partition, const Claim& claim, bool removes) const {
  return row(
      fmt::format(R"({},"epoch":{},"writer":{},"label_prefix":{},"attempt_window":{})", partition_fields(partition),
                  claim.epoch, json_string(claim.writer), json_string(claim.label_prefix), claim.attempt_window),
      removes);
}

std::string ProgressStore::progress_row(const std::string& partition, const std::optional<Progress>& progress) const {
  std::string fields = partition_fields(partition);
  if (!progress) return row(fields, true);
  std::string note = progress->partial_commits.empty() ? "" : partial_commits_as_text(progress->partial_commits);
  if (progress->position) {
    fields += fmt::format(R"(,"source_offset":"{}")", progress->position->offset);
    note += progress->position->note;
  }
  fields += R"(,"note":)" + json_string(note);
  if (progress->retired_at)
    fields += fmt::format(R"(,"retired_at":{})", progress->retired_at->time_since_epoch().count());
  return row(fields, false, progress->partial_commits.empty() ? kFirstFormat : kFormatWithPartialCommits);
}

std::string ProgressStore::writer_row(const std::string& writer, std::optional<uint64_t> last_label) const {
  return row(fmt::format(R"("writer":"{}","last_label":{})", writer, last_label.value_or(0)), !last_label);
}

Task<MaybeFailure> ProgressStore::put(const char* table, std::string rows) {
  const TextLoad load(table_name(table), std::move(rows));
  const LoadTransaction transaction{database_, session_.one_off_label("state"), load.table};
  const starrocks::LoadReply reply = co_await session_.client.stream_load(transaction, load.headers, load.body());
  if (reply.status == "Success" || reply.status == "Publish Timeout") co_return MaybeFailure();
  co_return starrocks::classify(reply, fmt::format("load into {}.{}", printable(database_), printable(load.table)));
}

}  // namespace starsink::sink
