#include "sink/protocol/row_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {

std::string row_probe_query(const TableSchema& schema, std::span<const Cell> equal, std::optional<size_t> filled) {
  std::vector<std::string> terms;
  for (const Cell& cell : equal) {
    const Column& column = schema.columns.at(cell.column);
    std::string json;
    cell.value.append_json(json);
    std::string text = text_of(json);
    if (column.type.kind == TypeKind::kDateTime) std::ranges::replace(text, 'T', ' ');
    // The server would compare a quoted number as a double.
    const bool bare = json == "true" || json == "false" || (is_numeric(column.type.kind) && is_json_number(text));
    terms.push_back(starrocks::quoted_name(column.name) +
                    (json == "null" ? " IS NULL" : " = " + (bare ? text : starrocks::quoted_literal(text))));
  }
  if (filled) terms.push_back(starrocks::quoted_name(schema.columns.at(*filled).name) + " IS NOT NULL");
  return fmt::format("SELECT found FROM (SELECT 1 AS found FROM {}{}{} LIMIT 1) probe",
                     starrocks::quoted_name(schema.name), terms.empty() ? "" : " WHERE ", join(terms, " AND "));
}

}  // namespace starsink::sink
