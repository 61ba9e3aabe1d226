#include "formats/mysql/ddl.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "base/stable_hash.h"
#include "base/text.h"
#include "formats/mysql/defaults.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

class DdlParser {
 public:
  DdlParser(std::string_view sql, std::string_view database) : statement_(sql), database_(database), sql_(sql) {}

  DdlEffect parse() && {
    if (sql_.take("create")) {
      const bool replaces = sql_.take_all({"or", "replace"});
      if (sql_.take("table")) create_table(replaces);
    } else if (sql_.take("alter")) {
      while (sql_.at_any({"online", "offline", "ignore"})) sql_.next();
      if (sql_.take("table")) alter_table();
    } else if (sql_.take_all({"drop", "table"}) || sql_.take_all({"drop", "tables"})) {
      drop_tables();
    } else if (sql_.take_all({"drop", "database"}) || sql_.take_all({"drop", "schema"})) {
      skip_condition();
      table_.database = name();
      step(Kind::kDropDatabase);
    } else if (sql_.take("truncate")) {
      sql_.take("table");
      if (read_table()) effect_.truncated = table_;
    } else if (sql_.take_all({"rename", "table"}) || sql_.take_all({"rename", "tables"})) {
      while (read_table()) {
        unsupported();
        if (!sql_.take("to") && !sql_.take(",")) break;
      }
    }
    return std::move(effect_);
  }

 private:
  using Kind = Ddl::Kind;

  Ddl& step(Kind kind) { return effect_.steps.emplace_back(Ddl{.kind = kind, .table = table_}); }
  void unsupported() { step(Kind::kUnsupported).statement = printable(statement_, 500); }

  [[nodiscard]] bool at_clause_end() const { return sql_.done() || sql_.at_any({",", ")", ";"}); }
  [[nodiscard]] bool at_index() const {
    return sql_.at_any({"primary", "unique", "key", "index", "fulltext", "spatial", "foreign", "check", "constraint"});
  }

  void skip_clause() {
    while (!at_clause_end()) sql_.skip();
  }

  void skip_condition() {
    if (!sql_.take_all({"if", "exists"})) sql_.take_all({"if", "not", "exists"});
  }

  /// Reads a name, or returns an empty string if none is next.
  std::string name() { return sql_.peek().kind == SqlToken::Kind::kSymbol ? "" : sql_.next().text; }

  bool read_table() {
    skip_condition();
    const std::string first = name();
    table_ = sql_.take(".") ? SourceTable::of(first, name()) : SourceTable::of(database_, first);
    return !table_.name.empty();
  }

  void drop_tables() {
    do {
      if (read_table()) step(Kind::kDropTable);
    } while (sql_.take(","));
  }

  /// With LIKE or SELECT the text lacks the columns, so the pipeline creates the table from its first row.
  void create_table(bool replaces) {
    if (!read_table()) return;
    if (replaces) step(Kind::kDropTable);
    if (!sql_.take("(") || sql_.at_any({"like", "select"})) return;
    std::vector<SourceColumn> columns;
    if (!read_definitions(true, columns) || columns.empty()) return unsupported();
    for (auto& part : key_) {
      const auto column = std::ranges::find_if(columns, [&](auto& c) { return equals_ignoring_case(c.name, part); });
      if (column == columns.end()) return unsupported();
      part = column->name;
    }
    Ddl& create = step(Kind::kCreateTable);
    create.columns = std::move(columns);
    create.key = std::move(key_);
  }

  /// Reads one column or index or, after an opening bracket, a `list` of them. Returns false if it cannot.
  bool read_definitions(bool list, std::vector<SourceColumn>& columns) {
    do {
      if (at_index()) {
        read_index();
      } else if (auto column = read_column()) {
        columns.push_back(std::move(*column));
      } else {
        return false;
      }
    } while (list && sql_.take(","));
    return !list || sql_.take(")");
  }

  /// Records the columns of a primary key, and skips any other index.
  void read_index() {
    while (!at_clause_end() && !sql_.at("primary")) sql_.skip();
    if (sql_.take("primary")) {
      while (!at_clause_end() && !sql_.at("(")) sql_.next();
      for (bool more = sql_.take("("); more; more = sql_.take(",")) {
        key_.push_back(name());
        skip_clause();
      }
      sql_.take(")");
    }
    skip_clause();
  }

  std::optional<SourceColumn> read_column() {
    SourceColumn column{.name = name()};
    if (column.name.empty() || sql_.peek().kind != SqlToken::Kind::kWord) return std::nullopt;
    bool computed = sql_.at("serial");
    bool not_null = false;
    const bool fixed_binary = sql_.at("binary");
    column.type = read_mysql_type(sql_);
    while (!at_clause_end()) {
      computed = computed || sql_.at_any({"auto_increment", "serial", "as"});
      if (sql_.take("default")) {
        read_mysql_default(sql_, column);
      } else if (sql_.take_all({"not", "null"})) {
        not_null = true;
      } else if (sql_.take("after") || sql_.take("references")) {
        skip_clause();
      } else if (sql_.take("unique")) {
        sql_.take("key");
      } else if (sql_.take("key")) {
        key_.push_back(column.name);
      } else {
        sql_.skip();
      }
    }
    Backfill& backfill = column.backfill;
    if (not_null && backfill == Backfill()) backfill = implied_mysql_backfill(column.type);
    if (computed) backfill = {.unknown = true};
    if (fixed_binary && !backfill.json.empty()) pad_with_zeros(backfill, column.type.length);
    return column;
  }

  /// BINARY(n) fills a value up to n bytes. The backfill is a JSON string of hex digits.
  static void pad_with_zeros(Backfill& backfill, int bytes) {
    constexpr int kLongestBinary = 255;
    backfill.json.pop_back();
    backfill.json.resize(std::max<size_t>(backfill.json.size(), 1 + 2 * std::clamp(bytes, 1, kLongestBinary)), '0');
    backfill.json += '"';
  }

  void alter_table() {
    if (!read_table()) return;
    bool supported = true;
    do {
      supported = alter_clause() && supported;
      skip_clause();
    } while (sql_.take(","));
    if (!renames_.empty()) step(Kind::kRenameColumn).renames = std::move(renames_);
    std::vector<Ddl> ordered;
    for (const Kind kind : {Kind::kDropColumn, Kind::kRenameColumn, Kind::kModifyColumn, Kind::kAddColumn})
      std::ranges::copy_if(effect_.steps, std::back_inserter(ordered),
                           [&](const Ddl& one) { return one.kind == kind; });
    effect_.steps = std::move(ordered);
    if (!supported || !key_.empty() || !(sql_.done() || sql_.at(";"))) unsupported();
  }

  /// Returns false if the clause changes the table's rows, key or name, or cannot be read.
  bool alter_clause() {
    if (sql_.take("add")) return add_clause();
    if (sql_.take("drop")) return drop_clause();
    if (sql_.take("modify")) return change_clause(false);
    if (sql_.take("change")) return change_clause(true);
    if (sql_.take_all({"rename", "column"})) {
      const std::string from = name();
      return sql_.take("to") && rename_column(from, name());
    }
    if (sql_.take("rename")) return sql_.at_any({"index", "key"});
    return !sql_.at_any({"truncate", "exchange", "import", "discard"});
  }

  bool add_clause() {
    if (at_index()) read_index();
    if (at_clause_end() || sql_.at("partition")) return true;
    sql_.take("column");
    skip_condition();
    std::vector<SourceColumn> columns;
    const bool complete = read_definitions(sql_.take("("), columns);
    for (auto& column : columns) step(Kind::kAddColumn).columns.push_back(std::move(column));
    return complete;
  }

  bool drop_clause() {
    if (sql_.at_any({"primary", "partition"})) return false;
    if (at_index()) return true;
    sql_.take("column");
    skip_condition();
    std::string column = name();
    if (column.empty()) return false;
    step(Kind::kDropColumn).name = std::move(column);
    return true;
  }

  bool change_clause(bool renames) {
    sql_.take("column");
    skip_condition();
    const std::string from = renames ? name() : "";
    auto column = read_column();
    if (!column || (renames && !rename_column(from, column->name))) return false;
    step(Kind::kModifyColumn).columns.push_back(std::move(*column));
    return true;
  }

  bool rename_column(const std::string& from, const std::string& to) {
    if (from.empty() || to.empty()) return false;
    if (!equals_ignoring_case(from, to)) renames_.push_back({from, to});
    return true;
  }

  std::string_view statement_;
  std::string_view database_;
  SqlTokens sql_;
  SourceTable table_;
  std::vector<std::string> key_;
  std::vector<RenameColumn> renames_;
  DdlEffect effect_;
};

}  // namespace

DdlEffect parse_mysql_ddl(std::string_view sql, std::string_view database) { return DdlParser(sql, database).parse(); }

void stamp_steps(std::vector<Ddl>& steps, std::string_view sql, std::string_view moment) {
  const uint64_t statement = stable_hash(sql, stable_hash(moment));
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i].stamp = stable_hash(std::to_string(i), stable_hash(steps[i].table.id, statement));
}

}  // namespace starsink::formats
