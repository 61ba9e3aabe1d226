#include "sandbox/load/column_plan.h"

#include <fmt/format.h>

#include <set>

#include "sandbox/deviations.h"
#include "sandbox/sql/translator.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::string_view kOperationField = "__op";

[[noreturn]] void refuse_hll(const Column& column) {
  throw Error(
      fmt::format("HLL column must use hll_hash function, like {0}=hll_hash(xxx) or {0}=hll_empty()", column.name));
}

[[noreturn]] void refuse_bitmap(const Column& column) {
  throw Error(fmt::format("bitmap column {} require the function return type is BITMAP", column.name));
}

/// Throws unless the column may be mapped to an expression of type `given`. `outermost` is the expression's first word.
void check_mapped_type(const Column& column, const Type& given, const std::string& outermost) {
  const Type& wanted = column.type;
  if (wanted.kind == Type::Kind::kHll && outermost != "hll_hash" && outermost != "hll_empty") refuse_hll(column);
  if (column.aggregation == Column::Aggregation::kBitmapUnion && given.kind != wanted.kind) refuse_bitmap(column);
  if (given.kind == wanted.kind || given.kind == Type::Kind::kUnknown) return;
  if (given.is_set() ||
      (!given.is_string() && (wanted.is_set() || (wanted.is_nested() && given.kind != Type::Kind::kJson)))) {
    throw Error(fmt::format("Cannot cast the expression of '{}' from {} to {}", column.name,
                            to_upper(given.data_type()), to_upper(wanted.data_type())));
  }
}

void skip_expression(Tokens& tokens) {
  while (!tokens.at_end() && !tokens.is(",")) tokens.skip();
}

class ColumnPlanner {
 public:
  ColumnPlanner(const Store& store, const Table& table, const Headers& headers)
      : store_(store), table_(table), headers_(headers) {
    plan_.inputs.resize(table.columns.size());
    plan_.partial = header_value(headers, "partial_update") == "true";
  }

  ColumnPlan plan(RowFormat format) {
    read_columns(header_value(headers_, "columns"));
    if (format == RowFormat::kJson && is_primary() && !plan_.operation.listed())
      add_field(std::string(kOperationField));
    if (plan_.partial && !is_primary()) throw Error("Only primary key table support partial update");
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      plan_.partial ? check_partial_update(i) : check_has_value(i);
      if (format != RowFormat::kInsert) check_unmapped_set(i);
    }
    plan_condition(header_value(headers_, "merge_condition"));
    return std::move(plan_);
  }

 private:
  bool is_primary() const { return table_.model == Table::Model::kPrimary; }

  // Expressions may name fields that are listed after them, so they are read in a second pass.
  void read_columns(const std::string& header) {
    Tokens tokens(header);
    std::vector<std::pair<std::string, std::size_t>> mappings;
    const auto read_item = [&] {
      const std::string name = tokens.name();
      if (!tokens.accept("=")) return add_field(name);
      mappings.emplace_back(name, tokens.position());
      skip_expression(tokens);
    };
    if (!tokens.at_end()) tokens.list(read_item);
    if (!tokens.at_end()) tokens.fail();
    if (plan_.field_names.empty()) {
      for (const auto& column : table_.columns) {
        if (!column.auto_increment && column.generated_as.empty()) add_field(column.name);
      }
    }
    for (const auto& [name, position] : mappings) {
      tokens.seek(position);
      add_mapping(name, tokens);
    }
  }

  void add_field(const std::string& name) {
    if (!listed_names_.insert(to_lower(name)).second) throw Error("Duplicate column: " + name);
    if (ColumnPlan::Input* input = input_of(name)) input->field = plan_.field_names.size();
    plan_.field_names.push_back(name);
  }

  void add_mapping(const std::string& name, Tokens& tokens) {
    ColumnPlan::Input* input = input_of(name);
    if (input == nullptr) throw Error("Mapping column is not in table. column: " + name);
    if (input->computed) throw Error("Duplicate column mapping: " + name);
    const std::string outermost = to_lower(tokens.peek().text);
    const Expression expression = read_expression(name, tokens);
    const auto position = table_.find(name);
    if (position) check_mapped_type(table_.columns[*position], expression.type, outermost);
    input->computed = plan_.expressions.size();
    // The server would read text for a BITMAP column as a bitmap in its binary form. The sandbox treats it as invalid.
    const bool serialised = position && table_.columns[*position].type.is_set() && !expression.type.is_set();
    plan_.expressions.push_back(serialised ? "NULL" : expression.sql);
  }

  /// In an expression every field has the type VARCHAR, even a field that is named like a column of another type.
  Expression read_expression(const std::string& mapped, Tokens& tokens) const {
    std::vector<Expression> fields;
    for (const auto& name : plan_.field_names)
      fields.push_back({fmt::format("?{}", fields.size() + 1), {Type::Kind::kVarchar}, name});
    const std::size_t start = tokens.position();
    skip_expression(tokens);
    const std::string text = tokens.text_since(start);
    tokens.seek(start);
    std::optional<std::string> unknown;
    const NameContext context{.time_zone = header_value(headers_, "timezone", store_.options().time_zone),
                              .to_binary_keeps_text = deviates(store_.options(), "to-binary-keeps-text"),
                              .on_unknown_column = [&](const std::string& name) { unknown = name; }};
    try {
      Expression expression = Translator(tokens, context, std::move(fields)).expression();
      if (!tokens.at_end() && !tokens.is(",")) tokens.fail();
      const Sqlite::Statement compiles(store_.sqlite(), "SELECT " + expression.sql);
      return expression;
    } catch (const Error& error) {
      if (!unknown)
        throw Error(fmt::format("Expr '{}' analyze error: {}, derived column is '{}'", text, error.what(), mapped));
      if (is_generated(*unknown)) throw Error("Mapping column can not ref generated column: " + *unknown);
      throw Error(
          fmt::format("Referenced column '{}' in expr '{}' can't be found in column list, derived column is '{}'",
                      *unknown, text, mapped));
    }
  }

  bool is_generated(const std::string& name) const {
    const auto position = table_.find(name);
    return position && !table_.columns[*position].generated_as.empty();
  }

  /// Returns null if the table has no such column.
  ColumnPlan::Input* input_of(const std::string& name) {
    if (name == kOperationField && is_primary()) return &plan_.operation;
    const auto position = table_.find(name);
    if (!position) return nullptr;
    if (!table_.columns[*position].generated_as.empty())
      throw Error("generated column: " + name + " can not be specified");
    return &plan_.inputs[*position];
  }

  void check_has_value(std::size_t position) const {
    const Column& column = table_.columns[position];
    if (plan_.inputs[position].listed() || column.auto_increment || !column.generated_as.empty()) return;
    if (!column.nullable && !column.default_text) throw Error("Column has no default value. column: " + column.name);
  }

  void check_partial_update(std::size_t position) const {
    const Column& column = table_.columns[position];
    if (position < table_.key_count && !plan_.inputs[position].listed()) {
      throw Error("key column " + column.name + " not in partial update columns");
    }
    for (Tokens tokens(column.generated_as); !tokens.at_end(); tokens.take()) {
      const auto read = tokens.at_name() && tokens.peek(1).text != "(" ? table_.find(tokens.peek().text) : std::nullopt;
      if (!read || plan_.inputs[*read].listed() || table_.columns[*read].auto_increment) continue;
      throw Error(fmt::format("column {} needs to be used for expression evaluation for materialized column {}",
                              table_.columns[*read].name, column.name));
    }
  }

  // Except in a partial update, an HLL column needs a mapping even if the load has no field for it.
  void check_unmapped_set(std::size_t position) const {
    const Column& column = table_.columns[position];
    const ColumnPlan::Input& input = plan_.inputs[position];
    if (input.computed) return;
    if (column.type.kind == Type::Kind::kHll && (input.field || !plan_.partial)) refuse_hll(column);
    if (column.aggregation == Column::Aggregation::kBitmapUnion && input.field) refuse_bitmap(column);
  }

  void plan_condition(const std::string& name) {
    if (name.empty()) return;
    const auto position = table_.find(name);
    if (!is_primary() || !position || *position < table_.key_count || !plan_.inputs[*position].listed() ||
        table_.columns[*position].type.kind > Type::Kind::kDateTime) {
      throw Error("Merge condition column " + name +
                  " must be a loaded value column of a primary key table, and not a string or JSON");
    }
    if (!deviates(store_.options(), "merge-condition-ignored")) plan_.condition = position;
  }

  const Store& store_;
  const Table& table_;
  const Headers& headers_;
  ColumnPlan plan_;
  std::set<std::string> listed_names_;  ///< In lower case.
};

}  // namespace

ColumnPlan ColumnPlan::make(const Store& store, const Table& table, const Headers& headers, RowFormat format) {
  return ColumnPlanner(store, table, headers).plan(format);
}

}  // namespace starsink::sandbox
