#include "starsink/writer.h"

#include <fmt/format.h>

#include "base/text.h"
#include "sink/intake.h"
#include "starrocks/catalog.h"

namespace starsink {
namespace {

[[noreturn]] void refuse_foreign_handle(const char* kind) {
  throw Error(ErrorKind::kUsage,
              fmt::format("this {0} came from another writer; ask each writer for its own with Writer::{0}", kind));
}

/// A row that does not fit may be for a column that the table has gained since it was read.
template <typename Write>
void write_following(Writer& writer, Table table, const Row& row, const Write& write) {
  try {
    write();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData || row.is_cells() || !writer.refresh(table)) throw;
    write();
  }
}

}  // namespace

using sink::Committer;
using sink::SchemaRef;

const TableSchema& Table::schema() const { return *table_->schema(); }

Writer::Writer(std::unique_ptr<sink::Intake> intake) : intake_(std::move(intake)) {}
Writer::~Writer() = default;

Table Writer::table(std::string_view database, std::string_view name) {
  const TableName full{std::string(database), std::string(name)};
  if (const auto found = find_table(full)) return *found;
  const std::string guess = nearest(name, list_tables(database));
  throw Error(ErrorKind::kConfig,
              fmt::format("table {} does not exist, or the account cannot see it; {}", printable(full.text()),
                          guess.empty() ? "create it, or check the name's spelling and letter case"
                                        : fmt::format("did you mean '{}'?", printable(guess))));
}

std::vector<std::string> Writer::list_tables(std::string_view database) {
  const std::string query = starrocks::tables_query(intake_->context.stored_name(database));
  const auto reply =
      intake_->subtask.ask<transport::SqlReply>([&](Committer& committer) { return committer.session().read(query); });
  std::vector<std::string> names;
  names.reserve(reply.rows.size());
  for (const auto& row : reply.rows) names.push_back(row.at(0).value_or(""));
  return names;
}

bool Writer::ignores_name_case() const { return intake_->context.folds_names(); }

std::optional<Table> Writer::find_table(const TableName& name) {
  const auto shared = intake_->context.table(name);
  if (const auto open = intake_->tables.find(shared); open != intake_->tables.end()) {
    if (!open->second.columns().empty()) return Table(&open->second);
    flush();  // Carries out the drop that is queued.
    if (intake_->context.config.dry_run) return std::nullopt;
  }
  auto schema = intake_->subtask.ask<SchemaRef>([&](Committer& committer) { return committer.admin().open(*shared); });
  if (!schema) return std::nullopt;
  return Table(&intake_->adopt(shared, std::move(schema)));
}

Table Writer::create_table(const TableSchema& schema) {
  if (const auto found = find_table(schema.name)) return *found;
  const auto shared = intake_->context.table(schema.name);
  auto created =
      intake_->subtask.ask<SchemaRef>([&](Committer& committer) { return committer.admin().create(*shared, schema); });
  return Table(&intake_->adopt(shared, std::move(created)));
}

void Writer::alter(Table table, const SchemaChange& change) {
  throw_if_failed();
  intake_->appender.alter(own(table), change);
}

bool Writer::refresh(Table table) {
  constexpr int kBurst = 100;
  sink::OpenTable& open = own(table);
  if (open.columns().empty() || intake_->context.config.dry_run) return false;
  if (intake_->refreshes.try_take(std::chrono::steady_clock::now(), kBurst))
    intake_->subtask.run([&](Committer& committer) { return committer.admin().refresh(open.shared); });
  const SchemaRef stored = open.shared.schema();
  return stored && open.follow(*stored);
}

void Writer::withhold(Table table, std::string_view field) { own(table).shared.withhold(field); }

sink::OpenTable& Writer::own(Table table) const {
  if (table.table_->owner != intake_.get()) refuse_foreign_handle("table");
  return *table.table_;
}

uint32_t Writer::resolve(Partition partition) {
  if (partition.named_by_ == nullptr) return intake_->numbered_partition(partition.value_);
  if (partition.named_by_ != this) refuse_foreign_handle("partition");
  return partition.value_;
}

sink::LogTags Writer::origin(const Tags& tags) {
  return intake_->origin(resolve(tags.partition), tags.txn_end, tags.place);
}

void Writer::truncate(Table table) { intake_->appender.truncate(own(table), intake_->untagged()); }

void Writer::truncate(Table table, const Tags& tags) { intake_->appender.truncate(own(table), origin(tags)); }

void Writer::upsert(Table table, Row row) {
  write_following(*this, table, row, [&] { intake_->appender.upsert(own(table), row, intake_->untagged()); });
}

void Writer::upsert(Table table, Row row, const Tags& tags) {
  write_following(*this, table, row, [&] { intake_->appender.upsert(own(table), row, origin(tags)); });
}

void Writer::remove(Table table, Row key) { intake_->appender.remove(own(table), key, intake_->untagged()); }

void Writer::remove(Table table, Row key, const Tags& tags) { intake_->appender.remove(own(table), key, origin(tags)); }

void Writer::update(Table table, Row row) {
  write_following(*this, table, row, [&] { intake_->appender.update(own(table), nullptr, row, intake_->untagged()); });
}

void Writer::update(Table table, Row row, const Tags& tags) {
  write_following(*this, table, row, [&] { intake_->appender.update(own(table), nullptr, row, origin(tags)); });
}

void Writer::update(Table table, Row old_key, Row row) {
  write_following(*this, table, row, [&] { intake_->appender.update(own(table), &old_key, row, intake_->untagged()); });
}

void Writer::update(Table table, Row old_key, Row row, const Tags& tags) {
  write_following(*this, table, row, [&] { intake_->appender.update(own(table), &old_key, row, origin(tags)); });
}

Partition Writer::partition(std::string_view name) {
  Partition named(intake_->appender.partition(name));
  named.named_by_ = this;
  return named;
}

void Writer::end_transaction(Partition partition, std::optional<Position> position, Completion done) {
  end(partition, position, done, false);
}

void Writer::end_record(Partition partition, std::optional<Position> position, Completion done) {
  end(partition, position, done, true);
}

void Writer::end(Partition partition, std::optional<Position>& position, Completion& done, bool per_row) {
  const uint32_t number = intake_->origin(resolve(partition), !position, 0).partition;
  if (position && !intake_->is_claimed(number)) {
    if (intake_->context.config.semantic == Semantic::kExactlyOnce) {
      throw Error(ErrorKind::kUsage,
                  "under exactly-once a position needs a claimed partition; call Writer::claim first");
    }
    position.reset();  // At-least-once stores none.
  }
  intake_->appender.end(number, position, std::move(done), per_row);
}

void Writer::abort_transaction(Partition partition) {
  throw_if_failed();
  intake_->appender.abort(resolve(partition));
}

void Writer::reject(std::string_view reason, std::string_view text, const Tags& tags) {
  intake_->appender.reject(reason, text, origin(tags));
}

std::vector<std::optional<Position>> Writer::claim_all(const std::vector<std::string>& partitions,
                                                       std::function<bool(const std::string&)> still_assigned) {
  intake_->demand_exactly_once("claim");
  intake_->context.database();  // Throws while that is still harmless.
  std::vector<uint32_t> numbers;
  for (const auto& name : partitions) {
    numbers.push_back(intake_->appender.partition(name));
    // Rows written under an earlier claim must not be taken for a continuation of the position that this one finds.
    if (intake_->is_claimed(numbers.back())) release(name);
  }

  std::vector<std::optional<Position>> positions;
  const auto claim_and_read = [&](sink::Ledger& ledger) -> sink::Task<> {
    co_await ledger.claim(partitions, still_assigned);
    for (const auto& name : partitions) positions.push_back(ledger.holding(name)->stored.position);
  };
  intake_->subtask.run(
      [&](Committer& committer) { return committer.between_commits(claim_and_read(*committer.ledger())); });
  for (const uint32_t number : numbers) {
    intake_->claimed.resize(std::max<size_t>(intake_->claimed.size(), number + 1));
    intake_->claimed[number] = true;
  }
  return positions;
}

std::optional<Position> Writer::claim(const std::string& partition) { return claim_all({partition}).front(); }

void Writer::release(const std::string& partition) {
  intake_->demand_exactly_once("release");
  const uint32_t number = intake_->appender.partition(partition);
  intake_->appender.abort(number);
  flush();
  if (!intake_->is_claimed(number)) return;
  const auto let_go = [&](sink::Ledger& ledger) -> sink::Task<> { co_return ledger.release(partition); };
  intake_->subtask.run([&](Committer& committer) { return committer.between_commits(let_go(*committer.ledger())); });
  intake_->claimed[number] = false;
}

void Writer::retire_unlisted(std::function<bool(const std::string&)> listed) {
  intake_->demand_exactly_once("retire_unlisted");
  intake_->context.database();  // Throws while that is still harmless.
  intake_->subtask.run(
      [&](Committer& committer) { return committer.between_commits(committer.ledger()->retire_unlisted(listed)); });
}

void Writer::flush() { intake_->subtask.flush(); }

void Writer::request_flush() { intake_->subtask.request_flush(); }

double Writer::buffer_use() const {
  const sink::RowLog& log = intake_->subtask.log();
  return static_cast<double>(log.used()) / static_cast<double>(log.limit());
}

void Writer::throw_if_failed() const { intake_->subtask.log().throw_if_failed(); }

}  // namespace starsink
