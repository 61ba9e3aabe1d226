#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "cli/selftest/fixture.h"

namespace starsink::cli::selftest {

/// A transaction in the fixture's mode under a new label. A check makes each call itself, so it can inspect the server
/// in between. It has its own connection, so one thread can commit while another reads through the fixture.
///
/// The `try_` calls return the server's reply, and the others throw unless the reply is a success. All throw
/// kUnavailable if the server does not answer or is busy.
class ManualTransaction {
 public:
  /// In per-table mode, `table` is the only one that it can load.
  ManualTransaction(Fixture& fixture, const TableName& table);

  [[nodiscard]] const std::string& label() const { return transaction_.label; }

  starrocks::LoadReply try_begin(std::chrono::seconds timeout = std::chrono::seconds(60));
  /// `rows` are lines of JSON. `columns` is the header of that name, if any.
  starrocks::LoadReply try_load(const TableName& table, std::string_view rows, std::string_view columns = {});
  starrocks::LoadReply try_commit();
  starrocks::LoadReply try_rollback();

  void begin();
  void load(const TableName& table, std::string_view rows);
  /// Also waits while the label is committed but not yet visible.
  void commit();
  void rollback();
  /// The label's state, once that is not COMMITTED.
  std::string state();

 private:
  starrocks::LoadReply send(std::string_view step, const BlockingClient::Call& call);

  Fixture& fixture_;
  BlockingClient connection_;
  starrocks::LoadTransaction transaction_;
  std::string back_end_;  ///< Takes the next load. In per-table mode, it is the BE that began the transaction.
};

/// The headers of a load of JSON lines, with the settings of `config`.
starrocks::Headers json_load_headers(const Config& config);

/// A reply's status and message, for a check's line.
std::string reply_text(const starrocks::LoadReply& reply);

}  // namespace starsink::cli::selftest
