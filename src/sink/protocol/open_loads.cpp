#include "sink/protocol/open_loads.h"

#include <fmt/format.h>

#include "base/text.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

constexpr Duration kLabelPollPause{100};
/// The server lists about this many loads, so remembering more labels would not help.
constexpr size_t kMaxTimedOutLabels = 1000;

}  // namespace

Task<> OpenLoads::settle(TableName table) {
  const std::string query = fmt::format(
      "SELECT DISTINCT LABEL, TYPE FROM information_schema.loads WHERE DB_NAME = {}{} AND STATE NOT IN "
      "('COMMITED', 'FINISHED', 'CANCELLED')",
      starrocks::quoted_literal(table.database),
      table.table.empty() ? "" : " AND TABLE_NAME = " + starrocks::quoted_literal(table.table));
  const transport::SqlReply reply = co_await session_.try_read(query);
  if (!reply.ok() && !std::exchange(warned_, true)) {
    session_.context.log(LogLevel::kWarning,
                         fmt::format("the server does not list its open loads ({}), so DDL cannot wait for those of "
                                     "another process; run this job as one process, or upgrade the server",
                                     printable(reply.error)));
  }
  transport::TaskGroup labels;
  for (const auto& row : reply.rows) {
    const std::string label = row.at(0).value_or("");
    const auto parsed = NumberedLabel::parse(label, session_.context.config.label_prefix);
    // LoadPermit already separates this process's loads from its DDL.
    if (!parsed || session_.context.has_writer(parsed->writer)) continue;
    const bool multi = row.at(1) != "STREAM_LOAD";
    const LoadTransaction transaction{table.database, label, multi ? "" : table.table};
    if (multi || !table.table.empty()) labels.spawn(settle_one(transaction));
  }
  co_await labels.join();
}

Task<> OpenLoads::free_scan_threads(std::string database) {
  if (session_.context.version < starrocks::kRollbackWorksSince) co_return;
  const TableName every_table{std::move(database), ""};
  co_await settle(every_table);
}

Task<bool> OpenLoads::is_over(const LoadTransaction& transaction) {
  const starrocks::LoadReply reply = co_await session_.client.state(transaction);
  co_return reply.state == "VISIBLE" || reply.state == "ABORTED";
}

Task<> OpenLoads::settle_one(LoadTransaction transaction) {
  // Before 4.0.12 the server keeps listing a multi-table load as open after it has committed.
  const bool over = co_await is_over(transaction);
  if (over) co_return;
  const Context& context = session_.context;
  if (transaction.multi() && context.config.multi_table && context.version < starrocks::kRollbackWorksSince)
    co_return co_await wait_until_over(std::move(transaction));
  context.log(LogLevel::kInfo, fmt::format("ending label {}, which another process has open", transaction.label));
  co_await protocol_.settle_label(transaction);
}

/// Before 4.0.7 a rollback does not stop a multi-table transaction, so this waits until it ends or times out.
Task<> OpenLoads::wait_until_over(LoadTransaction transaction) {
  if (timed_out_.contains(transaction.label)) co_return;
  session_.context.log(LogLevel::kInfo, fmt::format("waiting for label {}, which another process has open, before DDL",
                                                    transaction.label));
  const transport::Instant deadline = session_.io.now() + session_.context.config.transaction_timeout;
  while (session_.io.now() < deadline) {
    co_await transport::sleep(session_.io, kLabelPollPause);
    const bool over = co_await is_over(transaction);
    if (over) co_return;
  }
  if (timed_out_.size() == kMaxTimedOutLabels) timed_out_.clear();
  timed_out_.insert(transaction.label);
}

Task<LoadTransaction> OpenLoads::begin_guard(TableName table) {
  const Config& config = session_.context.config;
  for (Backoff backoff(session_);;) {
    const LoadTransaction guard{table.database, session_.one_off_label("guard"), table.table};
    const starrocks::LoadReply begun = co_await session_.client.begin(guard, 2 * config.transaction_timeout);
    if (begun.ok()) co_return guard;
    if (!begun.answered() && begun.may_have_arrived()) co_await protocol_.settle(guard, backoff);
    co_await backoff.after(starrocks::classify(begun, "begin of label " + guard.label));
  }
}

}  // namespace starsink::sink
