#include "change/change.h"

#include "base/name_limits.h"

namespace starsink {

SourceTable SourceTable::parse(std::string_view id) {
  check_record_name("table", id);
  const size_t dot = id.rfind('.');
  if (dot == std::string_view::npos) return of("", id);
  return {std::string(id), std::string(id.substr(0, dot)), std::string(id.substr(dot + 1))};
}

SourceTable SourceTable::of(std::string_view database, std::string_view name) {
  check_record_name("database", database);
  check_record_name("table", name);
  SourceTable table{std::string(name), std::string(database), std::string(name)};
  if (!database.empty()) table.id = table.database + '.' + table.name;
  return table;
}

}  // namespace starsink
