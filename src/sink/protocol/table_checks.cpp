#include "sink/protocol/table_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/sketch.h"
#include "base/text.h"
#include "config/table_settings.h"
#include "sink/rows/load_options.h"
#include "sink/rows/value_check.h"
#include "starrocks/reply.h"

namespace starsink::sink {

Error table_is_gone(const TableName& name) {
  return {ErrorKind::kConfig, fmt::format("table {} is gone, or the account can no longer see it, and its rows have "
                                          "nowhere to go; restore it, and load them again",
                                          printable(name.text()))};
}

std::vector<Error> load_problems(const SharedTable& table, const starrocks::TableInfo& info, const Context& context) {
  const TableSchema& schema = info.schema;
  std::vector<Error> problems;
  const auto report = [&](std::string_view why) {
    problems.emplace_back(ErrorKind::kConfig, fmt::format("table {}: {}", printable(table.name.text()), why));
  };
  if (const std::string problem = load_properties_problem(context.config, schema); !problem.empty()) report(problem);
  const std::string& condition = table.settings.merge_condition;
  if ((table.partial() || !condition.empty()) && schema.model != TableModel::kPrimaryKey) {
    report("partial-update and merge-condition need a primary-key table; remove them for this one");
  }
  if (!condition.empty()) {
    const auto index = schema.find(condition);
    const Column* column = index ? &schema.columns[*index] : nullptr;
    if (column == nullptr || column->key || is_text(column->type) || column->type.array_depth > 0 ||
        column->type.kind == TypeKind::kJson || column->type.kind == TypeKind::kOther ||
        !config::takes_column(table.settings, condition)) {
      report(fmt::format("merge-condition names '{}'; name a loaded number or time column that is no key",
                         printable(condition)));
    }
    if (context.config.multi_table && context.version < starrocks::kMultiTableMergeConditionSince) {
      report(
          "before 4.1 a multi-table transaction may silently ignore merge-condition; upgrade, or turn "
          "sink.transaction.multi-table.enabled off");
    }
  }
  for (const auto& name : table.settings.order_by) {
    const auto index = schema.find(name);
    if (table.partial() && index && !schema.columns[*index].key) {
      report(fmt::format("the server refuses a partial update that lacks sort key column {}; order by key columns only",
                         printable(name)));
    }
  }
  for (const ColumnMapping& mapping : table.mappings) {
    const auto index = schema.find(mapping.column);
    if (!index) {
      report(fmt::format("load-expressions names '{}', which is not a column; create the table with it yourself",
                         printable(mapping.column)));
    } else if (schema.columns[*index].generated || (schema.columns[*index].key && schema.keyed()) ||
               equals_ignoring_case(mapping.column, condition)) {
      report(fmt::format("load-expressions cannot compute {}, which is generated, a row's key or the merge condition",
                         printable(mapping.column)));
    }
  }
  const TableSchema with_inputs = with_input_fields(schema, table.mappings);
  for (const auto& column : with_inputs.columns) {
    if (column.input_only && !config::takes_column(table.settings, column.name)) {
      report(fmt::format("its settings leave out field {}, which a load expression reads; include it",
                         printable(column.name)));
    }
    const auto computes_it = [&](const ColumnMapping& each) { return equals_ignoring_case(each.column, column.name); };
    // The server demands an expression even for rows that leave the column out.
    if (is_hll(column.type) && !table.partial() && std::ranges::none_of(table.mappings, computes_it)) {
      report(
          fmt::format("column {0} is an HLL, which only an expression can load; add '{0}: hll_hash({0})' to the "
                      "table's load-expressions, or '{0}: hll_empty()' if the rows have no such field",
                      printable(column.name)));
    }
    const bool needed = !column.generated && !is_optional(column, table.partial()) &&
                        (!column.nullable || (column.key && schema.keyed()));
    if (needed && !config::takes_column(table.settings, column.name)) {
      report(fmt::format("its settings leave out column {}, which needs a value; include it", printable(column.name)));
    }
  }
  if (info.range_distributed && context.loads_are_unregistered() &&
      context.version >= starrocks::kRangeDistributionSince) {
    problems.emplace_back(
        ErrorKind::kConfig,
        fmt::format("table {} is distributed by range, and before 4.1.6 the server can split its tablets under a "
                    "multi-table transaction, which silently loses rows; upgrade, distribute it by hash, or turn "
                    "sink.transaction.multi-table.enabled off",
                    printable(schema.name.text())));
  }
  return problems;
}

std::vector<Error> growth_problems(const starrocks::TableInfo& info, const Context& context) {
  std::vector<Error> problems;
  if (!context.loads_are_unregistered()) return problems;
  const std::string name = printable(info.schema.name.text());
  if (info.creates_partitions) {
    problems.emplace_back(ErrorKind::kConfig,
                          fmt::format("table {} is partitioned by an expression, and before 4.1.6 a multi-table "
                                      "transaction cannot create partitions; create them ahead, upgrade, or turn "
                                      "sink.transaction.multi-table.enabled off",
                                      name));
  }
  if (info.creates_buckets) {
    problems.emplace_back(ErrorKind::kConfig,
                          fmt::format("loads into table {} will fail once a tablet reaches its bucket_size, 1 GB by "
                                      "default; {}",
                                      name, starrocks::kRemedyForAutomaticBuckets));
  }
  return problems;
}

namespace {

/// Describes the table's model and key columns.
std::string row_identity(const TableSchema& schema) {
  if (schema.model == TableModel::kDuplicateKey) return "no key";
  std::vector<std::string> names;
  for (const Column& column : schema.columns) {
    if (column.key) names.push_back(to_lower(column.name));
  }
  const char* model = schema.model == TableModel::kPrimaryKey ? "primary" : schema.keyed() ? "unique" : "aggregate";
  return fmt::format("{} key ({})", model, printable(join(names, ", ")));
}

/// Whether rows that were written for the type `known` store the same values in `found`. ALTER parses text when it
/// changes a column to JSON, but a load does not. VARBINARY values are sent as hex digits, which another type would
/// keep.
bool takes_same_values(const ColumnType& found, const ColumnType& known) {
  return found.holds(known) &&
         (found.kind == known.kind || (found.kind != TypeKind::kJson && known.kind != TypeKind::kVarbinary));
}

}  // namespace

std::optional<Error> check_external_change(const SharedTable& table, const TableSchema& known, const TableSchema& found,
                                           const Context& context) {
  std::vector<std::string> changes;
  bool safe = true;
  const auto note = [&](bool harmless, std::string change) {
    safe = safe && harmless;
    changes.push_back(std::move(change));
  };
  if (row_identity(found) != row_identity(known))
    note(false, fmt::format("it has {} in place of {}", row_identity(found), row_identity(known)));
  for (const Column& was : known.columns) {
    const auto index = found.find(was.name);
    const std::string name = printable(was.name);
    // RowRewriter stops the load later if a row still has a value for this column.
    if (!index) {
      note(true, fmt::format("column {} is gone", name));
      continue;
    }
    const Column& now = found.columns[*index];
    if (now.type != was.type) {
      note(takes_same_values(now.type, was.type),
           fmt::format("column {} is {} in place of {}", name, now.type.sql(), was.type.sql()));
    }
    if (now.generated != was.generated || now.auto_increment != was.auto_increment)
      note(false, fmt::format("the server fills column {} in another way", name));
  }
  for (const Column& now : found.columns) {
    if (known.find(now.name)) continue;
    const bool withheld = table.withholds(now.name);
    note(!withheld, fmt::format("column {} is new{}", printable(now.name),
                                withheld ? ", and the source's values for it were being left out" : ""));
  }
  if (changes.empty()) return std::nullopt;

  const std::string message =
      fmt::format("table {} was altered from outside: {}", printable(table.name.text()), join(changes, "; "));
  if (safe) {
    context.log(LogLevel::kInfo, message);
    return std::nullopt;
  }
  return Error(ErrorKind::kConfig, message +
                                       ". Rows that were made for the old table are not stored; start again to "
                                       "load them into the new one, or undo the change");
}

}  // namespace starsink::sink
