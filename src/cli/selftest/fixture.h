#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

#include "cli/selftest/workspace.h"
#include "starsink/sink.h"

namespace starsink::cli::selftest {

/// Thrown by a check whose assumption does not hold.
struct CheckFailed : std::runtime_error {
  CheckFailed(std::string_view subject, std::string_view expected, std::string_view found);
};

void expect_equal(std::string_view subject, std::string_view expected, std::string_view found);

/// One of a check's tables, as one of its sinks sees it.
struct TestTable {
  TableName name;
  Writer& writer;
  Table table;

  /// Writes the rows in one batch, and waits until they are visible.
  void store(const std::vector<std::string>& rows) const;
};

/// The tables, sinks and connection for one run of one check in one mode. Only `interrupt` is thread-safe.
class Fixture {
 public:
  static constexpr const char* kKeyed = "PRIMARY KEY (`id`)";
  /// A table without a key reveals a row that is stored twice.
  static constexpr const char* kKeyless = "DUPLICATE KEY (`id`)";

  Fixture(Workspace& shared, bool multi_table);
  ~Fixture();

  Workspace& workspace;
  /// The settings for later calls of `open`.
  Config config;
  BlockingClient connection;

  /// A new name for a table or a label.
  std::string new_name();
  /// Creates a table of one bucket, whose first column is `id BIGINT NOT NULL` and whose others are `columns`.
  TableName create_table(std::string_view columns, std::string_view layout = kKeyed);
  /// Runs a call that creates something. Only `Stop::kAtOnce` interrupts it, because an interrupted call could take
  /// effect after the clean-up.
  void creating(const std::function<void()>& call);

  /// Opens a sink, which lasts as long as the fixture.
  Writer& open();
  TestTable open(const TableName& name);

  /// The values of `columns` in order of `id`.
  SqlRows select(const TableName& name, std::string_view columns);
  /// Compares them with `expected`, which is written like "(1, a) (2, NULL)" or "no rows".
  void expect_rows(std::string_view subject, const TableName& name, std::string_view columns,
                   std::string_view expected);

  /// Whether running calls must be interrupted.
  [[nodiscard]] bool interrupted() const;
  /// Cancels the sinks if `interrupted` is true.
  void interrupt();
  /// Stops the sinks, and removes what the fixture has made. Throws if it cannot.
  void remove();

 private:
  void throw_if_stopping() const;
  void close_sinks();

  const std::string stem_;
  int names_ = 0;
  std::atomic<bool> creating_ = false;
  std::mutex mutex_;  ///< Guards the list of sinks, and the start of `creating_`.
  std::list<Sink> sinks_;
};

}  // namespace starsink::cli::selftest
