#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sandbox/data/value.h"

struct sqlite3;
struct sqlite3_stmt;

namespace starsink::sandbox {

using Values = std::vector<Value>;

/// A SQLite connection with the collation `exact`, which compares text as decimal numbers, and with the functions that
/// translated queries call. Failures throw Error.
class Sqlite {
 public:
  class Statement {
   public:
    Statement(const Sqlite& database, const std::string& sql);
    /// Runs the statement and returns all its rows. Surplus parameters are ignored.
    std::vector<Values> run(std::span<const Value> parameters = {});

   private:
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  };

  explicit Sqlite(const std::string& path);

  std::vector<Values> run(const std::string& sql, const Values& parameters = {}) const {
    return Statement(*this, sql).run(parameters);
  }
  /// Replaces this database with a copy of `original`, without its temporary tables.
  void copy_from(const Sqlite& original);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// Returns a SQLite expression that applies `convert` to `operand`. The type must not be an ARRAY, MAP or STRUCT.
std::string sqlite_convert(const std::string& operand, const Type& type);

}  // namespace starsink::sandbox
