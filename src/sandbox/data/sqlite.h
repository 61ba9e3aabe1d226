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

/// A connection that has the collation `exact` and the functions that translated queries call. Failures throw Error.
class Sqlite {
 public:
  class Statement {
   public:
    Statement(const Sqlite& database, const std::string& sql);
    /// Runs it to the end. Parameters beyond those that it uses are ignored.
    std::vector<Values> run(std::span<const Value> parameters = {});

   private:
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  };

  explicit Sqlite(const std::string& path);

  std::vector<Values> run(const std::string& sql, const Values& parameters = {}) const {
    return Statement(*this, sql).run(parameters);
  }
  /// The whole database, for load_image.
  std::string serialize() const;
  /// Reads from `image` from now on, which must outlive this connection.
  void deserialize(std::string& serialized);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// SQLite text that converts `operand` as `convert` does. The type must not be an ARRAY, MAP or STRUCT.
std::string sqlite_convert(const std::string& operand, const Type& type);

}  // namespace starsink::sandbox
