#include "sandbox/load/transactions.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sandbox/deviations.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr Duration kGapBetweenTables{500};

bool writes(const Transaction& transaction, const Table& table) {
  return transaction.database == table.database &&
         (transaction.table == table.name || transaction.loads.contains(table.name));
}

}  // namespace

std::string_view Transaction::state_name() const {
  constexpr std::string_view kNames[] = {"PREPARE", "PREPARED", "COMMITTED", "VISIBLE", "ABORTED"};
  return kNames[static_cast<int>(state)];
}

TableLoad* Transaction::load(const std::string& table_name) const { return find_or(loads, table_name).get(); }

TableLoad& Transaction::add_load(const std::string& table_name, std::shared_ptr<TableLoad> load) {
  tables.push_back(table_name);
  return *(loads[table_name] = std::move(load));
}

TransactionPtr Transactions::open(const std::string& database, const std::string& label, Duration timeout) {
  auto transaction = std::make_shared<Transaction>(Transaction{.id = ++last_id_, .label = label, .database = database});
  running_[transaction->id] = transaction;
  clock_.after(timeout, [this, id = transaction->id] {
    const TransactionPtr running = find_or(running_, id);
    if (running && running->state == Transaction::State::kPrepare) abort(running, "timeout by txn manager");
  });
  return transaction;
}

void Transactions::register_label(const TransactionPtr& transaction) {
  transaction->registered = true;
  by_label_[{transaction->database, transaction->label}] = transaction;
}

TransactionPtr Transactions::find(const std::string& database, const std::string& label) const {
  return find_or(by_label_, {database, label});
}

TransactionPtr Transactions::label_owner(const std::string& database, const std::string& label) const {
  TransactionPtr found = find(database, label);
  if (found && found->is_committed() && deviates(options_, "label-reuse")) return nullptr;
  return found && found->state != Transaction::State::kAborted ? found : nullptr;
}

std::optional<std::string> Transactions::running_limit(const std::string& database) const {
  if (std::ssize(running_) < options_.max_running_transactions) return std::nullopt;
  const auto count = std::count_if(running_.begin(), running_.end(), [&](const auto& entry) {
    return find(database, entry.second->label) == entry.second;
  });
  if (count < options_.max_running_transactions) return std::nullopt;
  return fmt::format("current running txns on db {} is {}, larger than limit {}", database, count,
                     options_.max_running_transactions);
}

void Transactions::abort(const TransactionPtr& transaction, std::string reason) {
  if (!transaction->is_open()) return;
  transaction->reason = std::move(reason);
  end(transaction, Transaction::State::kAborted);
}

void Transactions::commit(const TransactionPtr& transaction, Duration publish_delay, Duration wait,
                          std::function<void(bool)> done) {
  transaction->state = Transaction::State::kCommitted;
  committed_.push_back(transaction);
  if (on_commit) on_commit(*transaction);
  if (transaction->tables.size() > 1 && deviates(options_, "tables-visible-one-by-one")) {
    store_rows(*transaction->load(transaction->tables.front()));
    publish_delay += kGapBetweenTables;
  }
  const auto pending = std::make_shared<std::function<void(bool)>>(std::move(done));
  const auto finish = [pending](bool visible) {
    if (*pending) std::exchange(*pending, nullptr)(visible);
  };
  if (wait == Duration::zero()) finish(false);
  transaction->on_end.emplace_back([finish] { finish(true); });
  clock_.after(publish_delay, [this, transaction] {
    transaction->may_publish = true;
    publish_ready();
  });
  if (*pending) clock_.after(wait, [finish] { finish(false); });
}

// A transaction is published only after the earlier commits that write to one of its tables.
void Transactions::publish_ready() {
  for (auto next = committed_.begin(); next != committed_.end(); ++next) {
    const auto shares_table = [&](const TransactionPtr& earlier) {
      return std::any_of((*next)->loads.begin(), (*next)->loads.end(),
                         [&](const auto& entry) { return writes(*earlier, entry.second->table()); });
    };
    if (!(*next)->may_publish || std::any_of(committed_.begin(), next, shares_table)) continue;
    const TransactionPtr transaction = *next;
    committed_.erase(next);
    publish(transaction);
    return publish_ready();
  }
}

void Transactions::publish(const TransactionPtr& transaction) {
  std::vector<RowBatch*> batches;
  for (const auto& [table, load] : transaction->loads) {
    auto& rows = batches.emplace_back(&load->batch())->rows;
    if (options_.deletes_after_upserts)
      std::stable_partition(rows.begin(), rows.end(), [](const auto& row) { return !row.deleted; });
  }
  store_.write(batches);
  transaction->state = Transaction::State::kVisible;
  ++visible_count_;
  if (const auto hook = on_visible) hook({transaction->label, transaction->database, transaction->tables});
  end(transaction, Transaction::State::kVisible);
}

void Transactions::store_rows(TableLoad& load) {
  store_.write({&load.batch()});
  load.batch().rows.clear();
}

void Transactions::before_rollback(const Transaction& transaction) {
  if (!deviates(options_, "rollback-keeps-rows")) return;
  for (const auto& [table, load] : transaction.loads) store_rows(*load);
}

void Transactions::publish_all() {
  for (const auto& transaction : committed_) transaction->may_publish = true;
  publish_ready();
}

void Transactions::end(const TransactionPtr& transaction, Transaction::State state) {
  transaction->state = state;
  transaction->loads.clear();
  transaction->tables = {};
  finished_.push_back(transaction);
  running_.erase(transaction->id);
  if (finished_.size() > kKeptFinished) {
    forget(finished_.front());
    finished_.pop_front();
  }
  for (const auto& action : std::exchange(transaction->on_end, {})) action();
}

std::vector<TransactionPtr> Transactions::writers(const Table& table) const {
  std::vector<TransactionPtr> found;
  for (const auto& [id, transaction] : running_) {
    if (transaction->registered && writes(*transaction, table)) found.push_back(transaction);
  }
  return found;
}

// The leader is not told of a single-table transaction's loads, so such a row never has the state LOADING.
std::vector<LoadsViewRow> Transactions::loads_view_rows() const {
  constexpr const char* kStates[] = {"BEFORE_LOAD", "PREPARED", "COMMITED", "FINISHED", "CANCELLED"};
  constexpr std::size_t kListedFinished = 1000;
  std::vector<LoadsViewRow> rows;
  const auto add = [&](const Transaction& transaction) {
    if (transaction.multi_table) return;
    rows.push_back({transaction.id, transaction.label, transaction.database, transaction.table,
                    kStates[static_cast<int>(transaction.state)], "STREAM_LOAD", transaction.reason});
  };
  for (std::size_t i = finished_.size() - std::min(finished_.size(), kListedFinished); i < finished_.size(); ++i) {
    add(*finished_[i]);
  }
  for (const auto& [id, transaction] : running_) add(*transaction);
  return rows;
}

bool Transactions::has_unpublished(const Table& table) const {
  return std::any_of(committed_.begin(), committed_.end(),
                     [&](const auto& transaction) { return writes(*transaction, table); });
}

void Transactions::forget(const TransactionPtr& transaction) {
  if (find(transaction->database, transaction->label) == transaction)
    by_label_.erase({transaction->database, transaction->label});
}

void Transactions::purge() {
  for (const auto& transaction : std::exchange(finished_, {})) forget(transaction);
}

void Transactions::lose_unprepared() {
  for (const auto& [id, transaction] : std::map(running_)) {
    if (transaction->state != Transaction::State::kPrepare) continue;
    forget(transaction);
    abort(transaction, "the leader restarted");
  }
}

}  // namespace starsink::sandbox
