#include "sandbox/data/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>

#include "sandbox/data/decimal.h"
#include "sandbox/data/sets.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

using Texts = std::vector<std::string>;

/// A function that translated statements call, beside SQLite's own. It gets its arguments as text, and is not called if
/// one is NULL: the result is then NULL. An Error that it throws fails the statement.
struct ScalarFunction {
  const char* name;
  int arity;
  Value (*call)(const Texts&);
};

Value exact_or_null(const std::optional<Decimal>& number) { return number ? Value(number->text()) : Value(); }
Value text_or_null(const std::optional<std::string>& text) { return text ? Value(*text) : Value(); }
int small_integer(const std::string& text) { return static_cast<int>(to_integer(text).value_or(0)); }

Value convert_call(const Texts& a) {
  return convert(a[0], {static_cast<Type::Kind>(small_integer(a[1])), small_integer(a[2]), small_integer(a[3])});
}

Value date_trunc_call(const Texts& a) {
  const std::string start = "0000-01-01 00:00:00";
  const std::size_t kept = date_unit_characters(a[0]);
  return kept >= a[1].size() ? a[1] : (a[1].substr(0, kept) + start.substr(kept)).substr(0, a[1].size());
}

Value unhex_call(const Texts& a) { return from_hex(a[0]).value_or(""); }

/// Empty text gives NULL, as invalid base64 does.
Value from_base64_call(const Texts& a) { return a[0].empty() ? Value() : text_or_null(from_base64(a[0])); }

/// As on the server, every format other than "utf8" and "encode64" means hex, even "base64".
Value to_binary_call(const Texts& a) {
  if (equal_ignoring_case(a[1], "utf8")) return a[0];
  return equal_ignoring_case(a[1], "encode64") ? from_base64_call(a) : unhex_call(a);
}

Value to_bitmap_call(const Texts& a) {
  const auto set = set_of(a[0]);
  if (set && set_size(*set) == 1 && a[0].find(',') == std::string::npos) return *set;
  throw Error(fmt::format(
      "The input: {} is not valid, to_bitmap only support bigint value from 0 to 18446744073709551615 currently",
      a[0].substr(0, 200)));
}

constexpr ScalarFunction kScalarFunctions[] = {
    {"convert", 4, convert_call},
    {"date_trunc", 2, date_trunc_call},
    {"concat", -1, [](const Texts& a) { return Value(join(a, "")); }},
    {"unhex", 1, unhex_call},
    {"bytes_hex", 1, [](const Texts& a) { return Value(to_hex(a[0])); }},
    {"from_base64", 1, from_base64_call},
    {"to_base64", 1, [](const Texts& a) { return a[0].empty() ? Value() : Value(to_base64(a[0])); }},
    {"to_binary", 1, unhex_call},
    {"to_binary", 2, to_binary_call},
    {"to_bitmap", 1, to_bitmap_call},
    {"set_of", 1, [](const Texts& a) { return text_or_null(set_of(a[0])); }},
    {"set_size", 1, [](const Texts& a) { return Value(set_size(a[0])); }},
    {"hash32", 1, [](const Texts& a) { return Value(std::to_string(member_hash(a[0]) & 0xFFFFFFFF)); }},
    {"hash64", 1, [](const Texts& a) { return Value(std::to_string(member_hash(a[0]))); }},
    {"exact_plus", 2,
     [](const Texts& a) { return exact_or_null(Decimal::or_zero(a[0]).plus(Decimal::or_zero(a[1]))); }},
    {"exact_times", 2,
     [](const Texts& a) { return exact_or_null(Decimal::or_zero(a[0]).times(Decimal::or_zero(a[1]))); }},
    {"exact_round", 2,
     [](const Texts& a) {
       return exact_or_null(Decimal::parse(a[0], std::clamp(small_integer(a[1]), 0, Decimal::kMaxDigits)));
     }},
};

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

/// SQLite's memory for an aggregate is not aligned for a 128-bit number, so it holds only a pointer to the total.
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
  for (const auto& function : kScalarFunctions) {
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

void Sqlite::copy_from(const Sqlite& original) {
  sqlite3_backup* backup = sqlite3_backup_init(handle_.get(), "main", original.handle_.get(), "main");
  const bool copied = backup != nullptr && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
  if (sqlite3_backup_finish(backup) == SQLITE_OK && copied) return;
  throw Error(
      fmt::format("The sandbox cannot copy its data for a lagging follower: {}", sqlite3_errmsg(handle_.get())));
}

std::string sqlite_convert(const std::string& operand, const Type& type) {
  return fmt::format("convert({},{},{},{})", operand, static_cast<int>(type.kind), type.length, type.scale);
}

}  // namespace starsink::sandbox
