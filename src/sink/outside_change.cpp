#include "sink/outside_change.h"

#include <fmt/core.h>

#include "base/text.h"

namespace starsink::sink {
namespace {

/// The model, and the columns that tell rows apart.
std::string row_identity(const TableSchema& schema) {
  if (schema.model == TableModel::kDuplicateKey) return "no key";
  std::vector<std::string> names;
  for (const Column& column : schema.columns) {
    if (column.key) names.push_back(to_lower(column.name));
  }
  const char* model = schema.model == TableModel::kPrimaryKey ? "primary" : schema.keyed() ? "unique" : "aggregate";
  return fmt::format("{} key ({})", model, printable(join(names, ", ")));
}

/// ALTER parses text on its way to JSON, and a load does not.
bool takes_same_values(const ColumnType& found, const ColumnType& known) {
  return found.holds(known) &&
         (found.kind == known.kind || (found.kind != TypeKind::kJson && known.kind != TypeKind::kVarbinary));
}

}  // namespace

void judge_outside_change(const SharedTable& table, const TableSchema& known, const TableSchema& found,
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
    // Whether rows give a column that is gone shows only as they are sent.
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
  if (changes.empty()) return;

  const std::string account =
      fmt::format("table {} was altered from outside: {}", printable(table.name.text()), join(changes, "; "));
  if (safe) return context.log(LogLevel::kInfo, account);
  throw Error(ErrorKind::kConfig, account +
                                      ". Rows that were made for the old table are not stored; start again to "
                                      "load them into the new one, or undo the change");
}

}  // namespace starsink::sink
