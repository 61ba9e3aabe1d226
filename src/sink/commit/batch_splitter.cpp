#include "sink/commit/batch_splitter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "base/text.h"
#include "starrocks/addresses.h"

namespace starsink::sink {
namespace {

/// The capacity is read again at these ages, because nodes come and go, and their settings can change.
constexpr Duration kCapacityAgeWhileCutting = std::chrono::minutes(1);
constexpr Duration kCapacityAge = std::chrono::minutes(10);
constexpr Duration kQuestionTimeout{5000};
constexpr double kDefaultThreadsPerCore = 8;
/// The scan threads of a BE with four cores.
constexpr size_t kAssumedThreads = 32;

/// Returns how many tables may be open on the cluster. The server assigns each table to a random node, so the smallest
/// node must cope with five standard deviations more than its mean share. A quarter of the threads is left for queries.
size_t usable_threads(size_t nodes, size_t threads_each) {
  const size_t room = std::max<size_t>(1, threads_each * 3 / 4);
  const double share = 1.0 / static_cast<double>(nodes);
  const auto overfills = [&](size_t tables) {
    const double mean = static_cast<double>(tables) * share;
    return mean + 5 * std::sqrt(mean * (1 - share)) >= static_cast<double>(threads_each);
  };
  size_t tables = room * nodes;
  while (tables > room && overfills(tables)) --tables;
  return tables;
}

/// Returns the cores of each live node in the sink's warehouse, by node id. `nodes` is the result of a SHOW statement.
std::map<std::string, size_t> cores_by_node(const transport::SqlReply& nodes, const Config& config) {
  const auto named = config.load_properties.find("warehouse");
  const std::string warehouse = named == config.load_properties.end() ? "default_warehouse" : named->second;
  std::map<std::string, size_t> cores;
  for (const auto& row : nodes.rows) {
    const size_t count = parse_number<size_t>(nodes.field(row, "CpuCores")).value_or(0);
    const std::string its_warehouse = nodes.field(row, "WarehouseName");
    if (nodes.field(row, "Alive") == "true" && count > 0 && (its_warehouse.empty() || its_warehouse == warehouse))
      cores[row.front().value_or("")] = count;
  }
  return cores;
}

Task<size_t> count_back_ends(Session& session) {
  for (const std::string& front_end : starrocks::front_ends(session.context.config)) {
    const starrocks::LoadReply health = co_await session.client.health(front_end);
    if (health.ok()) co_return std::clamp<size_t>(health.live_back_ends, 1, 10'000);
  }
  co_return 1;
}

struct TableUse {
  TxnNumber first_txn = 0;
  uint64_t rank = 0;
};

/// Returns the slice's tables, ordered by the first source transaction that writes each.
std::vector<TableUse> tables_used(const Shipment& shipment, const BatchSlice& slice) {
  std::vector<TableUse> uses;
  for (const auto& rows : shipment.tables) {
    if (const auto runs = rows.in(slice); !runs.empty()) uses.push_back({runs.front().txn, rows.table->rank});
  }
  std::ranges::sort(uses, {}, &TableUse::first_txn);
  return uses;
}

SlicePair cut_before(const BatchSlice& slice, TxnNumber txn) {
  return {{{slice.txns.from, txn}, slice.tables}, {{txn, slice.txns.to}, slice.tables}};
}

SlicePair cut_after_tables(const BatchSlice& slice, std::vector<TableUse> uses, size_t count) {
  std::ranges::sort(uses, {}, &TableUse::rank);
  const uint64_t last = uses[count - 1].rank;
  return {{slice.txns, {slice.tables.first, last}}, {slice.txns, {last + 1, slice.tables.last}}};
}

std::string way_to_more_tables(const Config& config) {
  return config.max_open_tables > 0
             ? fmt::format("raise {}, and with it the BEs' {}", kOpenTablesOption, kScanThreadsSetting)
             : fmt::format("raise the BEs' {}, or state what fits in {}", kScanThreadsSetting, kOpenTablesOption);
}

}  // namespace

Task<TableCapacity> read_capacity(Session& session) {
  if (const size_t given = session.context.config.max_open_tables; given > 0)
    co_return TableCapacity{given, given, fmt::format("{} is {}", kOpenTablesOption, given)};

  transport::SqlReply shown = co_await session.read_once("SHOW BACKENDS", kQuestionTimeout);
  if (shown.ok() && cores_by_node(shown, session.context.config).empty())
    shown = co_await session.read_once("SHOW COMPUTE NODES", kQuestionTimeout);
  const auto cores = cores_by_node(shown, session.context.config);
  if (cores.empty()) {
    const size_t nodes = co_await count_back_ends(session);
    co_return TableCapacity{
        usable_threads(nodes, kAssumedThreads), SIZE_MAX,
        fmt::format("starsink assumes {} scan threads on each of {} BEs, as it could not read them, which "
                    "takes OPERATE ON SYSTEM",
                    kAssumedThreads, nodes)};
  }

  const std::string query =
      fmt::format("SELECT BE_ID, VALUE FROM information_schema.be_configs WHERE NAME = '{}'", kScanThreadsSetting);
  const transport::SqlReply settings = co_await session.read_once(query, kQuestionTimeout);
  size_t total = 0;
  size_t fewest = SIZE_MAX;
  for (const auto& [node, count] : cores) {
    double per_core = kDefaultThreadsPerCore;
    for (const auto& row : settings.rows) {
      if (row.at(0) == node) per_core = parse_number<double>(row.at(1).value_or("")).value_or(per_core);
    }
    const auto threads = static_cast<size_t>(std::clamp(per_core * static_cast<double>(count), 1.0, 1e6));
    total += threads;
    fewest = std::min(fewest, threads);
  }
  // One thread must stay free for the query that checks the tables' columns.
  co_return TableCapacity{usable_threads(cores.size(), fewest), settings.ok() ? total - 1 : SIZE_MAX,
                          fmt::format("the cluster's BEs have {} scan threads in all{}", total,
                                      settings.ok() ? "" : ", if their settings are the default")};
}

std::string open_tables_advice(const TableCapacity& capacity, const Config& config) {
  return fmt::format(
      "up to {} tables are open at once, since each holds a scan thread until its commit, and {}; for "
      "more, {}",
      capacity.max_open, capacity.basis, way_to_more_tables(config));
}

BatchSplitter::BatchSplitter(Session& session, OpenLoads& open_loads, const LogDictionary& dictionary)
    : session_(session),
      open_loads_(open_loads),
      budget_(session.context.table_budget),
      dictionary_(dictionary),
      progress_tables_(session.context.config.semantic == Semantic::kExactlyOnce ? 2 : 0) {}

Task<> BatchSplitter::learn_capacity(Duration tolerated_age) {
  const auto read_at = budget_.capacity().read_at;
  if (read_at && session_.io.now() - *read_at < tolerated_age) co_return;
  TableCapacity capacity = co_await read_capacity(session_);
  capacity.read_at = session_.io.now();
  budget_.set_capacity(std::move(capacity));
}

/// The number of the user's tables that fit under one label.
size_t BatchSplitter::room() const {
  return std::max(budget_.limit(session_.io.now()), progress_tables_ + 1) - progress_tables_;
}

Task<std::optional<SlicePair>> BatchSplitter::cut(const Shipment& shipment, BatchSlice slice) {
  if (!session_.context.config.multi_table) co_return std::nullopt;
  const std::vector<TableUse> uses = tables_used(shipment, slice);
  if (uses.empty()) co_return std::nullopt;
  co_await learn_capacity(uses.size() > room() ? kCapacityAgeWhileCutting : kCapacityAge);
  // A killed process may still hold scan threads. Under exactly-once, the claim has already ended its transactions, and
  // a batch with few tables fits beside them.
  Context& context = session_.context;
  if (progress_tables_ == 0 && !context.config.dry_run && 3 * uses.size() >= budget_.capacity().max_open &&
      !context.freed_scan_threads.exchange(true))
    co_await open_loads_.free_scan_threads(context.database());
  const size_t most = room();
  if (uses.size() <= most) co_return std::nullopt;
  if (const TableCapacity capacity = budget_.capacity();
      uses.size() + progress_tables_ > capacity.max_open && !std::exchange(warned_, true)) {
    session_.context.log(LogLevel::kWarning,
                         fmt::format("a batch has {} tables, more than a label should take: {}", uses.size(),
                                     open_tables_advice(capacity, session_.context.config)));
  }

  const TxnNumber first = uses.front().first_txn;
  if (after_step_ && first > slice.txns.from) co_return cut_before(slice, first);
  const TxnNumber per_row_until = after_step_ ? first : shipment.batches.front()->per_row_until(first);
  if (per_row_until >= slice.txns.to) co_return cut_after_tables(slice, uses, most);
  // The first source transaction cannot be split. Later ones go with it until one needs a table that does not fit.
  const auto beyond = std::find_if(uses.begin() + static_cast<ptrdiff_t>(most), uses.end(),
                                   [&](const TableUse& use) { return use.first_txn > first; });
  const TxnNumber fits_until = beyond == uses.end() ? slice.txns.to : beyond->first_txn;
  if (per_row_until > first && (per_row_until > fits_until || uses[most].first_txn == first))
    co_return cut_before(slice, per_row_until);
  if (fits_until < slice.txns.to) co_return cut_before(slice, fits_until);

  const auto fits_alone = [&] { return uses.size() + progress_tables_ <= budget_.capacity().max_per_transaction; };
  if (!fits_alone()) co_await learn_capacity(Duration::zero());
  if (!fits_alone()) throw too_many_tables(shipment, first, uses.size(), budget_.capacity().basis);
  co_return std::nullopt;
}

void BatchSplitter::note_committed(const BatchSlice& slice) {
  if (slice.tables.reaches_end() && slice.txns.from < slice.txns.to) after_step_ = false;
  oversized_stalls_ = 0;
}

bool BatchSplitter::note_stall(const Shipment& shipment, const BatchSlice& slice, size_t tables,
                               transport::Instant begun, Failure& failure) {
  const Config& config = session_.context.config;
  if (!config.multi_table || tables == 0) return false;
  const auto txns = transactions_with_rows(shipment, slice);
  if (txns.size() == 1 && tables + progress_tables_ > budget_.capacity().max_open && ++oversized_stalls_ % 2 == 0)
    throw too_many_tables(shipment, txns.front(), tables, "the server has twice left it unanswered");
  if (tables + progress_tables_ == 1) return false;
  const bool lowered = budget_.lower(tables + progress_tables_, begun, session_.io.now());
  failure.message += fmt::format(
      "; its {} tables may have used up the BEs' scan threads ({}) or the query queue (enable_query_queue_load), so {} "
      "are now open at once",
      tables + progress_tables_, kScanThreadsSetting, budget_.limit(session_.io.now()));
  return lowered;
}

TooManyTables BatchSplitter::too_many_tables(const Shipment& shipment, TxnNumber txn, size_t tables,
                                             std::string_view why) const {
  const Entry& row = first_row(shipment, txn);
  return {txn,
          fmt::format("{}: the source transaction that has this row writes {} tables{}, and each would hold a scan "
                      "thread until the commit, but {}. It is not stored, and all before it are; {}, or write fewer "
                      "tables in one transaction",
                      session_.context.describe(dictionary_.partitions[row.partition], row.place), tables,
                      progress_tables_ == 0 ? "" : " beside the two for its position", why,
                      way_to_more_tables(session_.context.config))};
}

}  // namespace starsink::sink
