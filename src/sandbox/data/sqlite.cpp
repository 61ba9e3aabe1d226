#include "sandbox/data/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>

#include "sandbox/data/decimal.h"

#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

Value from_sqlite(sqlite3_value* value) {
  switch (sqlite3_value_type(value)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER:
      return static_cast<std::int64_t>(sqlite3_value_int64(value));
    case SQLITE_FLOAT:
      return sqlite3_value_double(value);
    default:
      const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
      return std::string(bytes, bytes + sqlite3_value_bytes(value));
  }
}

void bind_value(sqlite3_stmt* statement, int index, const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    sqlite3_bind_int64(statement, index, *integer);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
  } else if (const auto* real = std::get_if<double>(&value)) {
    sqlite3_bind_double(statement, index, *real);
  } else {
    sqlite3_bind_null(statement, index);
  }
}

void set_result(sqlite3_context* call, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    sqlite3_result_text64(call, text->data(), text->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  } else if (const auto* real = std::get_if<double>(&value)) {
    sqlite3_result_double(call, *real);
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    sqlite3_result_int64(call, *integer);
  }
}

void call_scalar(sqlite3_context* call, int count, sqlite3_value** arguments) try {
  std::vector<std::string> texts;
  for (sqlite3_value* argument : std::span(arguments, count)) {
    auto text = printed(from_sqlite(argument));
    if (!text) return;
    texts.push_back(std::move(*text));
  }
  set_result(call, static_cast<const ScalarFunction*>(sqlite3_user_data(call))->call(texts));
} catch (const Error& error) {
  sqlite3_result_error(call, error.what(), -1);
}

/// SQLite's own aggregate memory is not aligned for 128 bits, so it holds a pointer to the total.
Decimal** running_total(sqlite3_context* call) {
  return static_cast<Decimal**>(sqlite3_aggregate_context(call, sizeof(Decimal*)));
}

void add_to_exact_sum(sqlite3_context* call, int, sqlite3_value** arguments) {
  const auto text = printed(from_sqlite(arguments[0]));
  if (!text) return;
  Decimal*& total = *running_total(call);
  if (total == nullptr) total = new Decimal;
  const auto sum = total->plus(Decimal::or_zero(*text));
  if (!sum) return sqlite3_result_error(call, "The sum overflows 128 bits", -1);
  *total = *sum;
}

void finish_exact_sum(sqlite3_context* call) {
  if (const std::unique_ptr<Decimal> total{*running_total(call)}) set_result(call, total->text());
}

int compare_exact(void*, int a_size, const void* a, int b_size, const void* b) {
  const auto number = [](const void* text, std::size_t size) {
    return Decimal::or_zero({static_cast<const char*>(text), size});
  };
  return number(a, a_size).compare(number(b, b_size));
}

void add_functions(sqlite3* database) {
  constexpr int kFlags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
  for (const auto& function : scalar_functions()) {
    sqlite3_create_function(database, function.name, function.arity, kFlags, const_cast<ScalarFunction*>(&function),
                            call_scalar, nullptr, nullptr);
  }
  sqlite3_create_function(database, "exact_sum", 1, kFlags, nullptr, nullptr, add_to_exact_sum, finish_exact_sum);
  sqlite3_create_collation(database, "exact", SQLITE_UTF8, nullptr, compare_exact);
}

}  // namespace

Sqlite::Statement::Statement(const Sqlite& database, const std::string& sql) : handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database.handle_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) {
    throw Error(sqlite3_errmsg(database.handle_.get()));
  }
  handle_.reset(prepared);
}

std::vector<Values> Sqlite::Statement::run(std::span<const Value> parameters) {
  sqlite3_stmt* statement = handle_.get();
  const int count = std::min(sqlite3_bind_parameter_count(statement), static_cast<int>(parameters.size()));
  for (int i = 0; i < count; ++i) bind_value(statement, i + 1, parameters[i]);
  std::vector<Values> rows;
  while (sqlite3_step(statement) == SQLITE_ROW) {
    auto& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      row.push_back(from_sqlite(sqlite3_column_value(statement, i)));
    }
  }
  if (sqlite3_reset(statement) != SQLITE_OK) throw Error(sqlite3_errmsg(sqlite3_db_handle(statement)));
  return rows;
}

Sqlite::Sqlite(const std::string& path) : handle_(nullptr, sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) throw Error(sqlite3_errstr(status));
  add_functions(opened);
  run("PRAGMA case_sensitive_like = ON");
}

std::string Sqlite::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(sqlite3_serialize(handle_.get(), "main", &size, 0),
                                                              sqlite3_free);
  if (!bytes) throw Error("The sandbox holds too much data to copy for a lagging follower");
  return {reinterpret_cast<const char*>(bytes.get()), static_cast<std::size_t>(size)};
}

void Sqlite::load_image(std::string& image) {
  const auto size = static_cast<sqlite3_int64>(image.size());
  if (sqlite3_deserialize(handle_.get(), "main", reinterpret_cast<unsigned char*>(image.data()), size, size, 0) !=
      SQLITE_OK) {
    throw Error(sqlite3_errmsg(handle_.get()));
  }
}

std::string sqlite_convert(const std::string& operand, const Type& type) {
  return fmt::format("convert({},{},{},{})", operand, static_cast<int>(type.kind), type.length, type.scale);
}

}  // namespace starsink::sandbox
