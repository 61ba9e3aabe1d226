#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace starsink::pipeline {

/// An SQLite database that several processes may share. Calls throw kIo. Not thread-safe.
class SqliteFile {
 public:
  using Arguments = std::initializer_list<std::variant<int64_t, std::string_view>>;

  /// One row of a result. NULL reads as 0, or as empty text.
  struct Result {
    [[nodiscard]] int64_t number(int column) const;
    [[nodiscard]] std::string_view bytes(int column) const;

    sqlite3_stmt* statement;
  };

  enum class Access {
    kWrite,
    kRead,  ///< Leaves the file and its write-ahead log as they are, and keeps no writer waiting.
  };

  /// The file must exist, and may be empty.
  explicit SqliteFile(std::string path, Access access = Access::kWrite);

  /// Runs one statement. It is compiled once, so `sql` must be a literal. Text is bound as bytes.
  void run(const char* sql, Arguments arguments = {}, const std::function<void(Result)>& visit = {});
  /// Compiles and runs a statement, as a PRAGMA needs that takes effect when it is compiled.
  void execute(const char* sql);
  /// Runs a query, and returns the first value of its last row, or 0 if it has no rows.
  int64_t number(const char* sql, Arguments arguments = {});
  /// Keeps all that `work` changes, or nothing if it throws. Other writers wait meanwhile.
  void transact(const std::function<void()>& work);

 private:
  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> database_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace starsink::pipeline
