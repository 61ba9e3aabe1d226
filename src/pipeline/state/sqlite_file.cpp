#include "pipeline/state/sqlite_file.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <chrono>
#include <filesystem>
#include <utility>

#include "base/resources.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::pipeline {
namespace {

constexpr int kLockTimeoutMs = 300'000;

}  // namespace

int64_t SqliteFile::Result::number(int column) const { return sqlite3_column_int64(statement, column); }

std::string_view SqliteFile::Result::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return {start, static_cast<size_t>(sqlite3_column_bytes(statement, column))};
}

void SqliteFile::Close::operator()(sqlite3* database) const { sqlite3_close(database); }
void SqliteFile::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

SqliteFile::SqliteFile(std::string path, Access access) : path_(std::move(path)) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(opened);
  check(status);
  check(sqlite3_busy_timeout(opened, kLockTimeoutMs));
  if (access == Access::kWrite) return;
  // SQLITE_OPEN_READONLY would create a log where there is none, and could not remove it.
  if (std::error_code ignored; std::filesystem::exists(path_ + "-wal", ignored))
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
  execute("PRAGMA query_only = ON");
}

void SqliteFile::run(const char* sql, Arguments arguments, const std::function<void(Result)>& visit) {
  auto& cached = statements_[sql];
  if (!cached) {
    sqlite3_stmt* compiled = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql, -1, &compiled, nullptr));
    cached.reset(compiled);
  }
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(cached.get(), sqlite3_reset);
  int index = 0;
  for (const auto& argument : arguments) {
    const auto* text = std::get_if<std::string_view>(&argument);
    ++index;
    // SQLite would take a null pointer for NULL.
    check(text == nullptr ? sqlite3_bind_int64(statement.get(), index, std::get<int64_t>(argument))
                          : sqlite3_bind_blob64(statement.get(), index, text->empty() ? "" : text->data(), text->size(),
                                                SQLITE_STATIC));
  }
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (visit) visit({statement.get()});
  }
  if (status != SQLITE_DONE) check(status);
}

void SqliteFile::execute(const char* sql) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kLockTimeoutMs);
  int status = SQLITE_OK;
  // A change of the journal mode does not wait for a lock by itself.
  while ((status = sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr)) == SQLITE_BUSY &&
         std::chrono::steady_clock::now() < deadline) {
    sqlite3_sleep(1);
  }
  check(status);
}

int64_t SqliteFile::number(const char* sql, Arguments arguments) {
  int64_t found = 0;
  run(sql, arguments, [&](Result row) { found = row.number(0); });
  return found;
}

void SqliteFile::transact(const std::function<void()>& work) {
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    // This fails if the error has already ended the transaction.
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void SqliteFile::check(int status) const {
  if (status == SQLITE_OK) return;
  if (status == SQLITE_NOMEM) throw exhausted(Resource::kMemory, printable(path_));
  if (status == SQLITE_CANTOPEN && lacks_descriptors()) throw exhausted(Resource::kDescriptors, printable(path_));
  throw Error(ErrorKind::kIo, fmt::format("cannot use {}, the index of the dead-letter file: {}. Make room, or check "
                                          "its permissions; if it is damaged, move it away",
                                          printable(path_), sqlite3_errmsg(database_.get())));
}

}  // namespace starsink::pipeline
