#include "cli/selftest/fixture.h"

#include <fmt/format.h>

#include "base/text.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

std::string rows_as_text(const SqlRows& rows) {
  std::vector<std::string> tuples;
  for (const auto& row : rows) {
    std::vector<std::string> values;
    for (const auto& value : row) values.push_back(value.value_or("NULL"));
    tuples.push_back('(' + join(values, ", ") + ')');
  }
  return tuples.empty() ? "no rows" : join(tuples, " ");
}

}  // namespace

CheckFailed::CheckFailed(std::string_view subject, std::string_view expected, std::string_view found)
    : std::runtime_error(fmt::format("{}: expected {}, found {}", subject, expected, found)) {}

void expect_equal(std::string_view subject, std::string_view expected, std::string_view found) {
  if (expected != found) throw CheckFailed(subject, printable(expected), printable(found));
}

void TestTable::store(const std::vector<std::string>& rows) const {
  for (const auto& row : rows) writer.upsert(table, row);
  writer.flush();
}

Fixture::Fixture(Workspace& shared, bool multi_table)
    : workspace(shared),
      config(shared.config),
      connection(shared.config, [this] { return interrupted(); }),
      stem_(shared.new_stem()) {
  config.multi_table = multi_table;
}

Fixture::~Fixture() { close_sinks(); }

std::string Fixture::new_name() {
  throw_if_stopping();
  return stem_ + std::to_string(++names_);
}

TableName Fixture::create_table(std::string_view columns, std::string_view layout) {
  TableName name{config.database, new_name()};
  const std::string definition =
      fmt::format("(`id` BIGINT NOT NULL, {}) {} DISTRIBUTED BY HASH (`id`)", columns, layout);
  creating([&] { workspace.create_table(connection, name, definition); });
  return name;
}

void Fixture::creating(const std::function<void()>& call) {
  std::unique_lock lock(mutex_);
  throw_if_stopping();
  creating_ = true;
  lock.unlock();
  try {
    call();
  } catch (...) {
    creating_ = false;
    throw;
  }
  creating_ = false;
}

Writer& Fixture::open() {
  throw_if_stopping();
  Sink sink = Sink::open(config, workspace.hooks);
  const std::scoped_lock lock(mutex_);
  return sinks_.emplace_back(std::move(sink)).writer(0);
}

TestTable Fixture::open(const TableName& name) {
  Writer& writer = open();
  return {name, writer, writer.table(name.database, name.table)};
}

SqlRows Fixture::select(const TableName& name, std::string_view columns) {
  throw_if_stopping();
  return connection.read(
      fmt::format("SELECT {} FROM {} ORDER BY `id` LIMIT 1000", columns, starrocks::quoted_name(name)));
}

void Fixture::expect_rows(std::string_view subject, const TableName& name, std::string_view columns,
                          std::string_view expected) {
  expect_equal(subject, expected, rows_as_text(select(name, columns)));
}

bool Fixture::interrupted() const { return workspace.stop() >= (creating_ ? Stop::kAtOnce : Stop::kNow); }

void Fixture::interrupt() {
  const std::scoped_lock lock(mutex_);
  if (!interrupted()) return;
  for (Sink& sink : sinks_) sink.cancel();
}

void Fixture::remove() {
  close_sinks();
  workspace.remove(connection, stem_);
}

void Fixture::throw_if_stopping() const {
  if (workspace.stop() != Stop::kNo) throw Interrupted();
}

/// Cancels the sinks without flushing. A check has flushed the rows that it needs, and after a failure a flush would
/// fail again.
void Fixture::close_sinks() {
  const std::scoped_lock lock(mutex_);
  for (Sink& sink : sinks_) sink.cancel();
  sinks_.clear();
}

}  // namespace starsink::cli::selftest
