#include "sink/commit/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {
namespace {

constexpr int kMaxTrialLoads = 4;
/// Bounds the memory of one search. The next search finds the rest.
constexpr size_t kMaxFindings = 10'000;

bool blames_rows(const MaybeFailure& failure) {
  return failure && (failure->cause == Cause::kData || failure->cause == Cause::kSuspect);
}

/// The server follows its reason with the whole row, whose other values are not at fault.
std::string_view without_row(std::string_view words) { return words.substr(0, words.find(". Row: ")); }

}  // namespace

std::string Diagnosis::place_of(const Entry& row) const {
  return session_.context.describe(dictionary_.partitions[row.partition], row.place);
}

Task<std::vector<Finding>> Diagnosis::explain(const Shipment& shipment, TxnNumber txn, TableRange tables,
                                              Refusal refusal) {
  std::vector<Finding> findings;
  if (refusal.bad_row) {
    const Entry* row = refusal.bad_row->row;
    findings.push_back({txn, fmt::format("{}: {}", place_of(*row), refusal.failure.message), row});
    co_return findings;
  }

  const Entry& any_row = first_row(shipment, txn);
  const auto& rejects_rows_alone = session_.context.hooks.rejects_rows_alone;
  const bool finds_all = rejects_rows_alone && rejects_rows_alone(dictionary_.partitions[any_row.partition]);
  const BatchSlice alone{{txn, txn + 1}, tables};
  const std::unique_ptr<PreparedLoads> loads = co_await load_factory_.prepare(shipment, alone);
  for (auto& load : loads->tables) {
    for (size_t first = 0, stride = load.selection().selected;;) {
      const std::optional<RefusedRows> refused = co_await find_next(load, first, stride);
      if (!refused) break;
      const bool is_one_row = refused->end - refused->first == 1;
      if (!is_one_row && !findings.empty()) co_return findings;
      const Entry& row = load.selected_row(refused->first);
      const std::string where =
          fmt::format("{}: table {}: the server rejected {}", place_of(row), printable(load.name().text()),
                      is_one_row ? "the row" : "this row or a later one of its source transaction");
      const std::string message = co_await with_servers_words(where, refused->failure);
      findings.push_back({txn, message, is_one_row ? &row : nullptr});
      if (!finds_all || !is_one_row || findings.size() == kMaxFindings) co_return findings;
      stride = refused->end - first;
      first = refused->end;
    }
  }
  if (!findings.empty() || refusal.failure.cause != Cause::kData) co_return findings;
  const std::string where =
      place_of(any_row) + ": the server rejected a row of the source transaction that has this row";
  const std::string message = co_await with_servers_words(where, refusal.failure);
  findings.push_back({txn, message});
  co_return findings;
}

/// The server validates a per-table transaction when it is prepared, and stores nothing. So trial loads can search the
/// rows from `first` on: in steps that double from `stride` until one is refused, and then by halving that.
Task<std::optional<Diagnosis::RefusedRows>> Diagnosis::find_next(TableLoad& load, size_t first, size_t stride) {
  MaybeFailure failure;
  size_t end = first;
  for (; !failure && end < load.selection().selected; stride *= 2) {
    first = end;
    end = std::min(first + stride, load.selection().selected);
    failure = co_await trial_load(load, first, end);
  }
  if (!blames_rows(failure)) co_return std::nullopt;
  RefusedRows refused{first, end, *failure};
  while (refused.end - refused.first > 1) {
    const size_t middle = refused.first + (refused.end - refused.first) / 2;
    failure = co_await trial_load(load, refused.first, middle);
    if (failure && !blames_rows(failure)) break;
    if (failure) refused.failure = *failure;
    (failure ? refused.end : refused.first) = middle;
  }
  co_return refused;
}

Task<std::string> Diagnosis::with_servers_words(std::string where, Failure failure) {
  if (session_.context.config.sanitize_error_log) {
    co_return fmt::format("{}; sink.sanitize-error-log withholds its words{}", where,
                          failure.error_url.empty() ? "" : ", which are at " + failure.error_url);
  }
  std::string log = "the server gave no error log";
  if (!failure.error_url.empty()) log = co_await session_.client.error_log(failure.error_url);
  co_return fmt::format("{} ({}); {}; correct the row or the table", where, without_row(failure.message),
                        without_row(log));
}

Task<std::vector<Finding>> Diagnosis::find_rowless_updates(const Shipment& shipment, BatchSlice slice,
                                                           bool before_truncates) {
  std::vector<Finding> findings;
  const std::unique_ptr<PreparedLoads> loads = co_await load_factory_.prepare(shipment, slice, before_truncates);
  for (auto& load : loads->tables) {
    std::vector<BadRow> rows;
    try {
      rows = co_await load.find_rowless_updates();
    } catch (const Error& error) {
      rethrow_blaming(load.table, error);
    }
    for (size_t i = 0; i < rows.size() && findings.size() < kMaxFindings; ++i) {
      const auto& [row, txn] = rows[i];
      findings.push_back(
          {txn, fmt::format("{}: table {}: {}", place_of(*row), printable(load.name().text()), kNoRowToUpdate), row});
    }
  }
  std::ranges::stable_sort(findings, {}, &Finding::txn);
  co_return findings;
}

Task<MaybeFailure> Diagnosis::trial_load(TableLoad& load, size_t first, size_t end) {
  Backoff backoff(session_);
  for (int tries = 1;; ++tries) {
    load.rewind(first, end);
    MaybeFailure failure = co_await protocol_.trial_load(load.name().database, load, backoff);
    if (!failure || failure->cause >= Cause::kData || tries == kMaxTrialLoads) co_return failure;
    co_await backoff.after(*failure);
  }
}

}  // namespace starsink::sink
