#include "formats/mysql/ddl.h"

#include <fmt/format.h>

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
      if (sql_.take("table")) {
        create_table(replaces);
      } else {
        create_trigger();
      }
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
      rename_tables();
    }
    return std::move(effect_);
  }

 private:
  using Kind = Ddl::Kind;

  Ddl& step(Kind kind) { return effect_.steps.emplace_back(Ddl{.kind = kind, .table = table_}); }
  Ddl& quoting_step(Kind kind) {
    Ddl& made = step(kind);
    made.statement = printable(statement_, 500);
    return made;
  }
  void unsupported() { quoting_step(Kind::kUnsupported); }

  /// pt-online-schema-change always gives the database, and quotes both names.
  [[nodiscard]] bool has_words(std::string_view before, const SourceTable& table, std::string_view after) const {
    return contains(statement_, fmt::format("{}`{}`.`{}`{}", before, table.database, table.name, after));
  }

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

  void rename_tables() {
    do {
      if (!read_table()) return;
      skip_wait();
      if (!sql_.take("to") || !rename_table()) return unsupported();
    } while (sql_.take(","));
  }

  /// Reads the new name of the current table. Returns false if there is none.
  bool rename_table() {
    const SourceTable from = table_;
    if (!read_table()) {
      table_ = from;
      return false;
    }
    if (table_ == from) return true;
    Ddl& rename = quoting_step(Kind::kRenameTable);
    rename.other = from;
    rename.in_tool_style = contains(statement_, "RENAME TABLE `") &&
                           has_words(fmt::format("`{}`.`{}` TO ", from.database, from.name), table_, "");
    return true;
  }

  /// MariaDB's limit on the wait for a lock.
  void skip_wait() {
    if (sql_.take("wait")) sql_.next();
    sql_.take("nowait");
  }

  /// Only the triggers of pt-online-schema-change matter.
  void create_trigger() {
    const auto skip_past = [&](std::string_view word) {
      while (!sql_.done() && !sql_.at(word)) sql_.next();
      return sql_.take(word);
    };
    if (!sql_.at_any({"definer", "trigger"}) || !skip_past("trigger") || !read_table()) return;
    if (!table_.name.starts_with("pt_osc_") || !skip_past("on") || !read_table()) return;
    const SourceTable watched = table_;
    if (skip_past("into") && read_table())
      effect_.steps.push_back({.kind = Kind::kMirrorRows, .table = watched, .other = table_});
  }

  /// With LIKE or SELECT the text lacks the columns, so the pipeline creates the table from its first row.
  void create_table(bool replaces) {
    if (!read_table()) return;
    if (replaces) step(Kind::kDropTable);
    if (is_cut_over_sentry(table_.name, statement_)) return;
    const bool has_list = sql_.take("(");
    if (!has_list || sql_.at_any({"like", "select"})) {
      Ddl& create = step(Kind::kCreateTable);
      if (sql_.take("like") && read_table()) create.other = table_;
      return;
    }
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
    create.in_tool_style = has_words("CREATE TABLE ", table_, " (");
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
      } else if (sql_.take("after") || sql_.take("references") || sql_.take("partition")) {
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
    skip_wait();
    bool supported = true;
    do {
      supported = alter_clause() && supported;
      skip_clause();
    } while (sql_.take(","));
    if (!renames_.empty()) step(Kind::kRenameColumn).renames = std::move(renames_);
    if (!key_.empty()) quoting_step(Kind::kSetKey).key = key_;
    if (!supported || (drops_key_ && key_.empty()) || !(sql_.done() || sql_.at(";"))) unsupported();
    std::vector<Ddl> ordered;
    for (const Kind kind :
         {Kind::kDropColumn, Kind::kRenameColumn, Kind::kModifyColumn, Kind::kAddColumn, Kind::kSetKey,
          Kind::kRemoveRows, Kind::kReplaceRows, Kind::kRenameTable, Kind::kUnsupported})
      std::ranges::copy_if(effect_.steps, std::back_inserter(ordered),
                           [&](const Ddl& one) { return one.kind == kind; });
    effect_.steps = std::move(ordered);
    if (!effect_.steps.empty()) effect_.steps.front().sql = statement_;
  }

  /// Returns false if the clause cannot be read or applied.
  bool alter_clause() {
    if (moves_rows()) return true;
    if (sql_.take("add")) return add_clause();
    if (sql_.take("drop")) return drop_clause();
    if (sql_.take("modify")) return change_clause(false);
    if (sql_.take("change")) return change_clause(true);
    if (sql_.take_all({"rename", "column"})) {
      const std::string from = name();
      return sql_.take("to") && rename_column(from, name());
    }
    if (!sql_.take("rename") || sql_.at_any({"index", "key"})) return true;
    if (!sql_.take("to")) sql_.take("as");
    const SourceTable altered = table_;
    const bool is_read = rename_table();
    table_ = altered;
    return is_read;
  }

  /// Takes the start of a clause that adds or removes rows without logging them.
  bool moves_rows() {
    if (sql_.take_all({"drop", "partition"}) || sql_.take_all({"convert", "partition"}) || sql_.take("truncate") ||
        sql_.take("discard")) {
      quoting_step(Kind::kRemoveRows);
      return true;
    }
    if (!sql_.at_any({"exchange", "import"}) && !sql_.take_all({"convert", "table"})) return false;
    quoting_step(Kind::kReplaceRows);
    const SourceTable altered = table_;
    while (!at_clause_end() && !sql_.at("table")) sql_.next();
    if (sql_.take("table") && read_table()) quoting_step(Kind::kReplaceRows);
    table_ = altered;
    return true;
  }

  /// These start with words that may also be the names of columns.
  bool take_other_object() {
    return sql_.take_all({"period", "for"}) || sql_.take_all({"vector", "index"}) ||
           sql_.take_all({"columnar", "index"});
  }

  bool add_clause() {
    if (at_index()) read_index();
    if (at_clause_end() || sql_.at("partition") || take_other_object()) return true;
    if (sql_.take_all({"system", "versioning"})) return false;
    sql_.take("column");
    skip_condition();
    std::vector<SourceColumn> columns;
    const bool complete = read_definitions(sql_.take("("), columns);
    for (auto& column : columns) step(Kind::kAddColumn).columns.push_back(std::move(column));
    return complete;
  }

  bool drop_clause() {
    drops_key_ = drops_key_ || sql_.at("primary");
    if (at_index() || take_other_object()) return true;
    if (sql_.take_all({"system", "versioning"})) return false;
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
  bool drops_key_ = false;
  std::vector<RenameColumn> renames_;
  DdlEffect effect_;
};

}  // namespace

DdlEffect parse_mysql_ddl(std::string_view sql, std::string_view database) { return DdlParser(sql, database).parse(); }

std::vector<Ddl> parse_mysql_steps(std::string_view sql, std::string_view database) {
  return parse_mysql_ddl(sql, database).steps;
}

bool is_cut_over_sentry(std::string_view table, std::string_view sql) {
  return table.ends_with("_del") && contains(sql, "ghost-cut-over-sentry");
}

bool lacks_definition(const std::vector<Ddl>& steps) {
  return !steps.empty() && steps.back().kind == Ddl::Kind::kCreateTable && steps.back().columns.empty();
}

void stamp_steps(std::vector<Ddl>& steps, std::string_view sql, std::string_view moment) {
  const uint64_t statement = stable_hash(sql, stable_hash(moment));
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i].stamp = stable_hash(std::to_string(i), stable_hash(steps[i].table.id, statement));
}

}  // namespace starsink::formats
