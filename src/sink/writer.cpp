#include "starsink/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <variant>

#include "base/assertion.h"
#include "base/job_fault.h"
#include "base/text.h"
#include "sink/buffer/appender.h"
#include "sink/protocol/ddl_sender.h"
#include "sink/protocol/row_probe.h"
#include "sink/rows/table_fault.h"
#include "sink/rows/throttle.h"
#include "sink/worker.h"
#include "starrocks/catalog.h"
#include "starrocks/ddl.h"

namespace starsink {

using sink::Committer;
using sink::LogTags;
using sink::SchemaRef;
using sink::WriterTable;

namespace {

[[noreturn]] void refuse_call(const char* reason) { throw Error(ErrorKind::kUsage, reason); }

[[noreturn]] void refuse_foreign_handle(const char* kind) {
  throw Error(ErrorKind::kUsage,
              fmt::format("this {0} came from another writer; ask each writer for its own with Writer::{0}", kind));
}

std::tuple<const std::string&, const std::string&> by_table(const TablePosition& stored) {
  return {stored.table.table, stored.table.database};
}

/// If a JSON row does not fit, the table may have gained or widened a column since its schema was read. The row then
/// gets a second try with the current schema.
template <typename Write>
void write_or_refresh(Writer& writer, Table table, const Row& row, const Write& write) {
  try {
    write();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData || row.is_cells() || !writer.refresh(table)) throw;
    write();
  }
}

/// Returns nullopt if the account may not read the table.
std::optional<bool> finds_a_row(sink::Worker& worker, const TableName& table, const std::string& query,
                                const Config& config) {
  const auto reply =
      worker.ask<transport::SqlReply>([&](Committer& committer) { return committer.session().try_read(query); });
  if (reply.ok()) return !reply.rows.empty();
  const Error refusal = sink::sql_error(reply, "a SELECT from " + table.text());
  if (refusal.kind() == ErrorKind::kDenied) return std::nullopt;
  if (config.dry_run) return false;  // The table or the column has only been planned.
  throw Error(refusal);
}

bool finds_open_row(sink::Worker& worker, const sink::SharedTable& table,
                    const std::function<bool(const sink::Entry&)>& test) {
  return worker.ask<bool>(
      [&](Committer& committer) -> sink::Task<bool> { co_return committer.collector().has_open_row(table, test); });
}

}  // namespace

struct Writer::State {
  static constexpr uint32_t kUnknown = UINT32_MAX;

  State(const Writer& owner, sink::Context& shared)
      : writer(owner), context(shared), worker(shared), appender(shared.config, worker.log()) {}
  /// The commit thread reads objects that the appender and the tables own, so it must stop first.
  ~State() { worker.stop({ErrorKind::kUsage, "the sink is closed"}); }

  [[nodiscard]] WriterTable& own(Table table) const {
    if (table.table_->owner != &writer) refuse_foreign_handle("table");
    return *table.table_;
  }

  Table adopt(const std::shared_ptr<sink::SharedTable>& shared, SchemaRef schema) {
    const auto [found, is_new] = tables.try_emplace(shared, *shared, schema);
    if (!is_new) found->second.set_schema(std::move(schema));
    found->second.owner = &writer;
    return Table(&found->second);
  }

  /// Throws an error of the kind `for_names` if the server refuses the names or the number of the columns.
  Table create(const TableSchema& schema, const std::string& comment, ErrorKind for_names) {
    const auto shared = context.table(schema.name);
    if (context.parked.is_gone(shared->name)) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("table {0} is gone since it was parked, and a new one would lack its earlier rows. "
                              "Restore it, or the account's grants on it. To go on without those rows, create it "
                              "yourself, or run 'starsink reset PIPELINE --table {0}'",
                              printable(shared->name.text())));
    }
    SchemaRef created;
    std::optional<Error> impossible;  // It is thrown outside, since the worker would take it for a JobFault.
    worker.run([&](Committer& committer) -> sink::Task<> {
      try {
        created = co_await committer.admin().create(*shared, schema, comment);
      } catch (const sink::DdlRefused& refusal) {
        // The statement is starsink's own, so anything but its names comes from the settings or the cluster.
        if (!refusal.blames_names) throw;
        impossible = Error(for_names, refusal.what());
      } catch (const Error& error) {
        if (!sink::may_blame_table(error)) throw;
        impossible = error;
      }
    });
    if (impossible) throw Error(*impossible);
    return adopt(shared, std::move(created));
  }

  /// The number that the row log uses for the partition.
  [[gnu::always_inline]] uint32_t log_number(Partition partition) {
    const uint32_t value = partition.value_;
    if (partition.named_by_ == &writer) return value;
    if (partition.named_by_ != nullptr) refuse_foreign_handle("partition");
    return value < numbered.size() && numbered[value] != kUnknown ? numbered[value] : look_up_numbered(value);
  }

  uint32_t look_up_numbered(uint32_t value) {
    constexpr uint32_t kLargestCached = 65535;
    const uint32_t number = appender.partition(std::to_string(value));
    if (value <= kLargestCached) {
      numbered.resize(std::max<size_t>(numbered.size(), value + 1), kUnknown);
      numbered[value] = number;
    }
    return number;
  }

  /// Translates a row's tags for the row log. Throws if the subtask has failed, or if the tags are not allowed.
  [[gnu::always_inline]] LogTags log_tags(const Tags& tags) {
    worker.log().throw_if_failed();
    const LogTags result =
        tags.partition ? LogTags{log_number(*tags.partition), tags.txn_end, tags.place} : whole_transaction(tags);
    if (result.txn_end) demand_unclaimed(result.partition);
    return result;
  }

  [[gnu::always_inline]] LogTags whole_transaction(const Tags& tags) {
    if (tags.txn_end) {
      refuse_call(
          "txn_end needs a partition; name the partition in the tags, such as .partition = 0, or leave txn_end out "
          "to make this call a whole transaction");
    }
    if (default_partition == kUnknown) default_partition = appender.partition("default");
    if (appender.in_transaction(default_partition)) {
      refuse_call(
          "a call without a partition is a whole transaction in partition default, which has one open; end or abort "
          "that, or name the partition in the tags");
    }
    return {.partition = default_partition, .txn_end = true, .place = tags.place, .per_row = true};
  }

  /// For a transaction that ends without a position.
  [[gnu::always_inline]] void demand_unclaimed(uint32_t partition) const {
    if (appender.is_claimed(partition))
      refuse_call("a claimed partition's transaction needs a position; end it with Writer::end_transaction");
  }

  void end(Partition partition, std::optional<Position>& position, Completion& done, bool per_row) {
    worker.log().throw_if_failed();
    const uint32_t number = log_number(partition);
    if (!position) {
      demand_unclaimed(number);
    } else if (!appender.is_claimed(number)) {
      if (context.config.semantic == Semantic::kExactlyOnce)
        refuse_call("under exactly-once a position needs a claimed partition; call Writer::claim first");
      position.reset();  // At-least-once stores only the positions of claimed partitions.
    }
    appender.end(number, position, std::move(done), per_row);
  }

  /// Runs a task that uses the stored positions, on the commit thread and while no multi-table commit is running.
  void between_commits(const std::function<sink::Task<>(Committer&)>& work) {
    worker.run([&](Committer& committer) { return committer.between_commits(work(committer)); });
  }

  /// Returns the partition's number in the row log. Throws kBadData if the partition has an open transaction.
  uint32_t idle_partition(const std::string& name, const char* call) {
    worker.log().throw_if_failed();
    const uint32_t number = appender.partition(name);
    if (appender.in_transaction(number)) {
      throw Error(ErrorKind::kBadData,
                  fmt::format("partition {} has an open source transaction; end or abort it before Writer::{}",
                              printable(name), call));
    }
    return number;
  }

  const Writer& writer;
  sink::Context& context;
  sink::Worker worker;
  sink::Appender appender;
  std::map<std::shared_ptr<sink::SharedTable>, WriterTable> tables;
  /// Keeps a flood of bad rows from becoming a flood of schema queries.
  sink::Throttle refreshes{std::chrono::milliseconds(500)};
  std::vector<uint32_t> numbered;  ///< Caches the row log's numbers of partitions that the caller gives by number.
  uint32_t default_partition = kUnknown;
  bool has_set_marks = false;

  /// What a claim has found.
  struct Claimed {
    std::string name;
    std::vector<TablePosition> tables;  ///< Ordered by `by_table`.
    uint64_t furthest = 0;              ///< The highest offset in `tables`.
  };
  std::map<uint32_t, Claimed> claimed;  ///< By the row log's number.
  /// The tables that this writer has dropped. What a claim says of them may be out of date.
  std::vector<TableName> dropped;
};

const TableSchema& Table::schema() const { return *table_->schema(); }

Writer::Writer(sink::Context& context) : state_(std::make_unique<State>(*this, context)) {}
Writer::~Writer() = default;

sink::Worker& Writer::worker() const { return state_->worker; }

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
  const std::string query = starrocks::tables_query(state_->context.stored_name(database));
  const auto reply =
      worker().ask<transport::SqlReply>([&](Committer& committer) { return committer.session().read(query); });
  std::vector<std::string> names;
  names.reserve(reply.rows.size());
  for (const auto& row : reply.rows) names.push_back(row.at(0).value_or(""));
  return names;
}

bool Writer::ignores_name_case() const { return state_->context.lowercases_names(); }

std::optional<Table> Writer::find_table(const TableName& name) {
  const auto shared = state_->context.table(name);
  if (const auto known = state_->tables.find(shared); known != state_->tables.end()) {
    if (!known->second.columns().empty()) return Table(&known->second);
    worker().start_flush().wait();  // This writer has queued a DROP TABLE, which must run before the server is asked.
    throw_if_failed();
    if (state_->context.config.dry_run) return std::nullopt;
  }
  auto schema = worker().ask<SchemaRef>([&](Committer& committer) { return committer.admin().open(*shared); });
  if (!schema) return std::nullopt;
  state_->context.parked.set_gone(shared->name, false);
  return state_->adopt(shared, std::move(schema));
}

Table Writer::create_table(const TableSchema& schema) {
  if (const auto found = find_table(schema.name)) return *found;
  return state_->create(schema, {}, ErrorKind::kConfig);
}

Table Writer::create_table(const TableSchema& schema, const std::string& comment) {
  if (const auto found = find_table(schema.name)) return *found;
  return state_->create(schema, comment, ErrorKind::kBadData);
}

void Writer::alter(Table table, const SchemaChange& change) {
  throw_if_failed();
  WriterTable& target = state_->own(table);
  if (const auto parked = parked_error(target.shared.name)) throw Error(*parked);
  // Only this subtask's positions pass to the next table of that name, so the others' held rows would load into it.
  if (std::holds_alternative<DropTable>(change) && parked_count() > 0 && state_->context.config.parallelism > 1 &&
      state_->context.parked.streams().size() > 1) {
    throw Error(ErrorKind::kConfig,
                fmt::format("table {} is not dropped while another table is parked, because a restart reads its "
                            "earlier rows again. Mend the other table",
                            printable(target.shared.name.text())));
  }
  state_->appender.alter(target, change);
  auto& dropped = state_->dropped;
  if (std::holds_alternative<DropTable>(change) && std::ranges::find(dropped, target.shared.name) == dropped.end())
    dropped.push_back(target.shared.name);
}

std::optional<Error> Writer::try_alter(Table table, const SchemaChange& change) {
  WriterTable& target = state_->own(table);
  const SchemaRef before = target.schema();
  try {
    starrocks::changed(*before, change);
  } catch (const Error& impossible) {
    return impossible;
  }
  flush();  // No other change is then on its way.
  worker().run([](Committer& committer) -> sink::Task<> { co_return committer.begin_tentative_change(); });
  const size_t dropped = state_->dropped.size();
  const auto end_tentative_change = [&] {
    std::optional<sink::FailedChange> outcome;
    worker().run([&](Committer& committer) -> sink::Task<> {
      outcome = committer.end_tentative_change();
      co_return;
    });
    return outcome;
  };
  try {
    alter(table, change);
  } catch (const Error&) {
    end_tentative_change();  // Otherwise nobody would learn that a later change has failed.
    throw;
  }
  flush();
  const std::optional<sink::FailedChange> failed = end_tentative_change();
  if (!failed) return std::nullopt;
  target.undo(change, before);
  state_->dropped.resize(dropped);
  if (failed->refused) return failed->error;
  if (failed->error.kind() == ErrorKind::kDenied) throw Error(failed->error);
  throw JobFault(failed->error);
}

bool Writer::is_outdated(Table table) const { return state_->own(table).shared.outdated().has_value(); }

uint64_t Writer::outdated_tables() const { return state_->context.outdated_tables; }

bool Writer::refresh(Table table) {
  constexpr int kBurst = 100;
  WriterTable& target = state_->own(table);
  if (target.columns().empty() || state_->context.config.dry_run) return false;
  if (state_->refreshes.try_take(std::chrono::steady_clock::now(), kBurst))
    worker().run([&](Committer& committer) { return committer.admin().refresh(target.shared); });
  const SchemaRef stored = target.shared.schema();
  return stored && target.follow(*stored);
}

std::string Writer::read_comment(Table table) {
  const TableName& name = state_->own(table).shared.name;
  return worker().ask<std::string>([&](Committer& committer) { return committer.admin().read_comment(name); });
}

bool Writer::set_comment(Table table, const std::string& comment) {
  const TableName& name = state_->own(table).shared.name;
  // A flush returns although a parked table's queued changes have not run, so the comment must not say that they have.
  if (const auto parked = parked_error(name)) throw Error(*parked);
  return worker().ask<bool>([&](Committer& committer) { return committer.admin().set_comment(name, comment); });
}

std::optional<bool> Writer::has_row(Table table, std::span<const Cell> equal, std::optional<size_t> filled) {
  return finds_a_row(worker(), table.schema().name, sink::row_probe_query(*state_->own(table).schema(), equal, filled),
                     state_->context.config);
}

bool Writer::has_open_row(Table table) {
  return finds_open_row(worker(), state_->own(table).shared, [](const sink::Entry& /*row*/) { return true; });
}

std::optional<bool> Writer::has_finer_value(Table table, size_t column, const ColumnType& narrower) {
  const WriterTable& target = state_->own(table);
  const Column& wider = target.schema()->columns.at(column);
  const std::string query = sink::finer_value_query(target.schema()->name, wider, narrower);
  if (query.empty()) return false;
  const auto is_finer = [&](const sink::Entry& row) { return sink::gives_finer_value(row.text(), wider, narrower); };
  if (finds_open_row(worker(), target.shared, is_finer)) return true;
  return finds_a_row(worker(), target.schema()->name, query, state_->context.config);
}

std::optional<std::vector<std::string>> Writer::find_row(Table table, std::span<const Cell> equal, Match match) {
  const WriterTable& target = state_->own(table);
  const SchemaRef stored = target.shared.schema();
  if (!stored) return std::nullopt;
  const sink::RowSearch search(*target.schema(), *stored, equal, match);
  if (search.query().empty()) return std::nullopt;
  const auto reply = worker().ask<transport::SqlReply>(
      [&](Committer& committer) { return committer.session().try_read(search.query()); });
  if (reply.ok()) return reply.rows.empty() ? std::nullopt : std::optional(search.values_of(reply.rows.front()));
  if (state_->context.config.dry_run) return std::nullopt;  // The table or a column has only been planned.
  throw sink::sql_error(reply, "a SELECT from " + stored->name.text());
}

void Writer::withhold(Table table, std::string_view field) { state_->own(table).shared.withhold(field); }

void Writer::allow_renumbering(Table table) { state_->own(table).shared.may_renumber = true; }

void Writer::expect_repeats(Table table, bool keys_are_free) {
  sink::SharedTable& shared = state_->own(table).shared;
  shared.expects_repeats = true;
  if (keys_are_free) shared.moves_to_free_keys = true;
}

void Writer::keep_position(Table table, bool reuses_key) {
  sink::SharedTable& shared = state_->own(table).shared;
  if (reuses_key) shared.reuses_keys = true;
  shared.needs_position = true;
}

bool Writer::store_position(Table table, const std::string& partition, bool may_be_emptied) {
  if (state_->context.config.semantic == Semantic::kExactlyOnce) return true;
  sink::SharedTable& shared = state_->own(table).shared;
  flush();
  bool is_stored = false;
  state_->between_commits([&](Committer& committer) -> sink::Task<> {
    is_stored = co_await committer.positions().store_now(shared, partition, may_be_emptied);
  });
  return is_stored;
}

void Writer::upsert(Table table, Row row, const Tags& tags) {
  write_or_refresh(*this, table, row,
                   [&] { state_->appender.upsert(state_->own(table), row, state_->log_tags(tags)); });
}

std::optional<Table> Writer::expect_fields(Table table, std::span<const ExpectedField> fields) {
  const auto id = state_->appender.add_template(state_->own(table), fields);
  if (!id) return std::nullopt;
  return Table(table.table_, *id);
}

bool Writer::try_upsert(Table table, std::string_view json, const Tags& tags) {
  WriterTable& target = state_->own(table);
  const LogTags log_tags = state_->log_tags(tags);
  const sink::RowTemplate* expected = target.expected_template(table.template_id_);
  return expected != nullptr && state_->appender.upsert_if_matches(target, *expected, json, log_tags);
}

void Writer::update(Table table, Row row, const Tags& tags) {
  write_or_refresh(*this, table, row,
                   [&] { state_->appender.update(state_->own(table), nullptr, row, state_->log_tags(tags)); });
}

void Writer::update(Table table, Row old_key, Row row, const Tags& tags) {
  write_or_refresh(*this, table, row,
                   [&] { state_->appender.update(state_->own(table), &old_key, row, state_->log_tags(tags)); });
}

void Writer::remove(Table table, Row key, const Tags& tags) {
  state_->appender.remove(state_->own(table), key, state_->log_tags(tags));
}

void Writer::truncate(Table table, const Tags& tags) {
  state_->appender.truncate(state_->own(table), state_->log_tags(tags));
}

Partition Writer::partition(std::string_view name) {
  Partition named(state_->appender.partition(name));
  named.named_by_ = this;
  return named;
}

void Writer::end_transaction(Partition partition, std::optional<Position> position, Completion done) {
  state_->end(partition, position, done, false);
}

void Writer::end_record(Partition partition, std::optional<Position> position, Completion done) {
  state_->end(partition, position, done, true);
}

void Writer::abort_transaction(Partition partition) {
  throw_if_failed();
  state_->appender.abort(state_->log_number(partition));
}

void Writer::reject(std::string_view reason, std::string_view text, const Tags& tags) {
  state_->appender.reject(reason, text, state_->log_tags(tags));
}

bool Writer::knows_progress_database() const { return state_->context.knows_database(); }

std::vector<StoredPositions> Writer::resume(const std::vector<std::string>& partitions, const ResumeOptions& options) {
  // If the database is unknown, throwing on this thread spares the subtask from failing.
  if (state_->context.config.semantic == Semantic::kExactlyOnce) state_->context.database();
  std::vector<uint32_t> numbers;
  numbers.reserve(partitions.size());
  for (const auto& name : partitions) numbers.push_back(state_->idle_partition(name, "claim"));
  // Transactions written under an earlier claim must commit before this claim reads the stored position.
  for (size_t i = 0; i < partitions.size(); ++i) {
    if (state_->appender.is_claimed(numbers[i])) release(partitions[i]);
  }

  std::vector<StoredPositions> stored;
  state_->between_commits([&](Committer& committer) -> sink::Task<> {
    stored = co_await committer.positions().resume(partitions, options);
  });
  STARSINK_ASSERT(stored.size() == partitions.size());
  for (size_t i = 0; i < partitions.size(); ++i) {
    state_->appender.set_claimed(numbers[i], true);
    State::Claimed& claimed = state_->claimed[numbers[i]] = {partitions[i]};
    if (!options.edited) claimed.tables = stored[i].tables;
    std::ranges::sort(claimed.tables, {}, by_table);
    for (const auto& own : claimed.tables) claimed.furthest = std::max(claimed.furthest, own.position.offset);
  }
  return stored;
}

std::vector<std::optional<Position>> Writer::claim_all(const std::vector<std::string>& partitions,
                                                       std::function<bool(const std::string&)> still_assigned) {
  std::vector<std::optional<Position>> positions;
  for (StoredPositions& stored : resume(partitions, {.still_assigned = std::move(still_assigned)}))
    positions.push_back(std::move(stored.position));
  return positions;
}

std::optional<Position> Writer::claim(const std::string& partition) { return claim_all({partition}).front(); }

void Writer::release(const std::string& partition) {
  const uint32_t number = state_->idle_partition(partition, "release");
  flush();
  if (!state_->appender.is_claimed(number)) return;
  save_marks();
  state_->between_commits(
      [&](Committer& committer) -> sink::Task<> { co_return committer.positions().release(partition); });
  state_->appender.set_claimed(number, false);
  state_->claimed.erase(number);
}

bool Writer::resumed() const { return state_->context.resumed; }

bool Writer::holds(Partition partition, const TableName& table, uint64_t offset) const {
  const auto claimed = state_->claimed.find(state_->log_number(partition));
  if (claimed == state_->claimed.end() || offset > claimed->second.furthest) return false;
  const TablePosition wanted{state_->context.stored_table_name(table)};
  const auto& tables = claimed->second.tables;
  const auto found = std::ranges::lower_bound(tables, by_table(wanted), {}, by_table);
  return found != tables.end() && found->table == wanted.table && offset <= found->position.offset &&
         std::ranges::find(state_->dropped, wanted.table) == state_->dropped.end();
}

void Writer::demand_stored(Partition partition, const TableName& table, bool may_be_empty) {
  const auto claimed = state_->claimed.find(state_->log_number(partition));
  if (claimed == state_->claimed.end()) return;
  const TableName name = state_->context.stored_table_name(table);
  worker().run([&](Committer& committer) {
    return committer.positions().targets.demand_stored(claimed->second.name, name, may_be_empty);
  });
}

std::optional<uint64_t> Writer::note_source(const std::string& partition, const std::string& source,
                                            const std::vector<TableName>& targets, uint64_t offset) {
  const sink::Context& context = state_->context;
  std::set<std::string> names;
  for (const TableName& target : targets) names.insert(context.stored_table_name(target).text());
  std::optional<uint64_t> held_until;
  worker().run([&](Committer& committer) -> sink::Task<> {
    held_until = committer.positions().sources.note(partition, source, names, offset);
    co_return;
  });
  return held_until;
}

bool Writer::covers_source(const std::string& partition, const std::string& source, const TableName& target) {
  const TableName name = state_->context.stored_table_name(target);
  bool covers = false;
  worker().run([&](Committer& committer) -> sink::Task<> {
    covers = committer.positions().sources.covers(partition, source, name);
    co_return;
  });
  return covers;
}

Marks Writer::read_marks(const std::string& partition) {
  Marks marks;
  worker().run(
      [&](Committer& committer) -> sink::Task<> { marks = co_await committer.positions().marks.read(partition); });
  return marks;
}

void Writer::set_mark(const std::string& partition, const std::string& key, const Position& value,
                      MarkStorage storage) {
  state_->has_set_marks = true;
  worker().run([&](Committer& committer) -> sink::Task<> {
    co_return committer.positions().marks.set(partition, key, value, storage);
  });
}

void Writer::save_marks() {
  if (state_->has_set_marks) worker().run([](Committer& committer) { return committer.positions().marks.save(); });
}

void Writer::confirm_edited(const std::string& partition) {
  flush();
  state_->between_commits(
      [&](Committer& committer) { return committer.positions().repeats.confirm_edited(partition); });
}

std::chrono::sys_seconds Writer::server_time() {
  return worker().ask<std::chrono::sys_seconds>([](Committer& committer) { return committer.session().server_time(); });
}

void Writer::allow_duplicates(Partition partition) { state_->appender.allow_duplicates(state_->log_number(partition)); }

void Writer::retire_unlisted(std::function<bool(const std::string&)> listed) {
  if (state_->context.config.semantic != Semantic::kExactlyOnce) return;
  state_->context.database();  // If it is unknown, throwing on this thread spares the subtask from failing.
  state_->between_commits([&](Committer& committer) { return committer.ledger()->retire_unlisted(listed); });
}

bool Writer::park(const TableName& table, const Error& error) {
  const TableName name = state_->context.stored_table_name(table);
  return worker().ask<bool>(
      [&](Committer& committer) { return committer.park(name, error, sink::ParkedTables::Finder::kWriter); });
}

size_t Writer::parked_count() const { return state_->context.parked.count(); }

std::optional<Error> Writer::parked_error(const std::optional<TableName>& table) const {
  const sink::Context& context = state_->context;
  return context.parked.error_of(table ? std::optional(context.stored_table_name(*table)) : std::nullopt);
}

void Writer::skip_parked(Partition partition, const TableName& table, bool is_statement) {
  const uint32_t number = state_->log_number(partition);
  const TableName name = state_->context.stored_table_name(table);
  worker().run([&](Committer& committer) -> sink::Task<> {
    const sink::TxnNumber from = committer.count_ended();
    co_return committer.positions().parking.skip(name, number, from, is_statement);
  });
}

void Writer::flush(Timeout timeout) {
  const sink::FlushResult flushed = worker().await(worker().start_flush(), sink::deadline_after(timeout));
  worker().note_reported(flushed);
}

void Writer::request_flush() { worker().request_flush(); }

double Writer::buffer_use() const {
  const sink::RowLog& log = worker().log();
  return static_cast<double>(log.used()) / static_cast<double>(log.limit());
}

void Writer::throw_if_failed() const { state_->worker.log().throw_if_failed(); }

}  // namespace starsink
