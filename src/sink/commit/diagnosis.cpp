#include "sink/commit/diagnosis.h"

#include <fmt/format.h>

#include "base/text.h"

namespace starsink::sink {
namespace {

constexpr int kMaxTrialLoads = 4;

bool blames_rows(const MaybeFailure& failure) {
  return failure && (failure->cause == Cause::kData || failure->cause == Cause::kSuspect);
}

/// The server follows its reason with the whole row, whose other values are not at fault.
std::string_view without_row(std::string_view words) { return words.substr(0, words.find(". Row: ")); }

}  // namespace

Task<std::optional<Finding>> Diagnosis::explain(const Shipment& shipment, TxnNumber txn, TableRange tables,
                                                Refusal refusal) {
  const auto place_of = [&](const Entry& row) {
    return session_.context.describe(dictionary_.partitions[row.partition], row.place);
  };
  Finding finding{.txn = txn};
  if (refusal.bad_row) {
    finding.row = refusal.bad_row->row;
    finding.message = fmt::format("{}: {}", place_of(*finding.row), refusal.failure.message);
    co_return finding;
  }

  // The server validates a per-table transaction when it is prepared, and stores nothing. So trial loads can bisect the
  // rows.
  const BatchSlice alone{{txn, txn + 1}, tables};
  const std::unique_ptr<PreparedLoads> loads = co_await load_factory_.prepare(shipment, alone);
  std::string where =
      place_of(first_row(shipment, txn)) + ": the server rejected a row of the source transaction that has this row";
  bool trials_passed = true;
  for (auto& load : loads->tables) {
    size_t first = 0;
    size_t end = load.selection().selected;
    MaybeFailure failure = co_await trial_load(load, first, end);
    if (!blames_rows(failure)) continue;
    trials_passed = false;
    refusal.failure = *failure;
    while (end - first > 1) {
      const size_t middle = first + (end - first) / 2;
      failure = co_await trial_load(load, first, middle);
      if (failure && !blames_rows(failure)) break;
      if (failure) refusal.failure = *failure;
      (failure ? end : first) = middle;
    }
    where = fmt::format("{}: table {}: the server rejected {}", place_of(load.selected_row(first)),
                        printable(load.name().text()),
                        end - first == 1 ? "the row" : "this row or a later one of its source transaction");
    if (end - first == 1) finding.row = &load.selected_row(first);
    break;
  }
  if (refusal.failure.cause != Cause::kData && trials_passed) co_return std::nullopt;

  const Failure& failure = refusal.failure;
  if (session_.context.config.sanitize_error_log) {
    finding.message = fmt::format("{}; sink.sanitize-error-log withholds its words{}", where,
                                  failure.error_url.empty() ? "" : ", which are at " + failure.error_url);
    co_return finding;
  }
  std::string log = "the server gave no error log";
  if (!failure.error_url.empty()) log = co_await session_.client.error_log(failure.error_url);
  finding.message =
      fmt::format("{} ({}); {}; correct the row or the table", where, without_row(failure.message), without_row(log));
  co_return finding;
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
