#include "sink/protocol/label_fates.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"

namespace starsink::sink {

Task<CommitProtocol::FinalState> LabelFates::settle(SentBatch sent) {
  using FinalState = CommitProtocol::FinalState;
  if (session_.context.config.dry_run) {
    // The label may be a running job's, so it is not rolled back.
    Backoff backoff(session_);
    const std::string state = co_await protocol_.published_state(sent.transaction, backoff);
    if (state != "UNKNOWN") co_return state == "VISIBLE" ? FinalState::kVisible : FinalState::kNotCommitted;
    const bool would_know = co_await is_remembered(sent.transaction.database, sent.witness);
    co_return would_know ? FinalState::kNotCommitted : FinalState::kForgotten;
  }
  Backoff backoff(session_);
  const FinalState state = co_await protocol_.settle(sent.transaction, backoff);
  if (state == FinalState::kVisible || state == FinalState::kNotCommitted) co_return state;
  const bool would_know = co_await is_remembered(sent.transaction.database, sent.witness);
  co_return would_know ? FinalState::kNotCommitted : FinalState::kForgotten;
}

Task<bool> LabelFates::is_remembered(std::string database, std::string label) {
  if (label.empty()) co_return false;
  const LoadTransaction transaction{std::move(database), std::move(label)};
  Backoff backoff(session_);
  const std::string state = co_await protocol_.published_state(transaction, backoff);
  co_return state == "VISIBLE";
}

std::string ways_out_of_doubt(const TableName& table, const std::string& label) {
  return fmt::format(
      "Look for those rows in the table. If it has them, run 'starsink reset PIPELINE --table {} --label {} --holds "
      "all'; if not, run that with '--holds confirmed'",
      printable(table.text()), printable(label, 128));
}

}  // namespace starsink::sink
