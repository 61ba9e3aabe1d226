#include "pipeline/schema/dropped_database.h"

#include <set>

#include "config/own_tables.h"
#include "config/router.h"

namespace starsink::pipeline {
namespace {

std::set<std::string> likely_databases(const JobState& job, const std::string& database) {
  std::set<std::string> databases{database};
  for (const config::DeclaredTarget& target : config::declared_targets(job.settings()))
    databases.insert(target.name.database);
  for (const TableName& target : job.router().targets(TableName{database, "t"})) databases.insert(target.database);
  databases.erase("");
  return databases;
}

}  // namespace

std::vector<std::pair<SourceTable, TableName>> likely_targets_of(Subtask& subtask, const std::string& database) {
  std::vector<std::pair<SourceTable, TableName>> found;
  for (const std::string& holder : likely_databases(subtask.job, database)) {
    for (const std::string& table : subtask.writer.list_tables(holder)) {
      if (config::is_own_table(table)) continue;
      const TableName name{holder, table};
      std::set<std::string> sources{table};
      try {
        for (const std::string& source : subtask.target(name)->record.origin.sources) {
          if (source.starts_with(database + '.')) sources.insert(source.substr(database.size() + 1));
        }
      } catch (const Error& error) {
        subtask.writer.throw_if_failed();
        if (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kDenied) throw;
        continue;  // starsink cannot write to that table, so it is no target.
      }
      for (const std::string& source : sources) found.emplace_back(SourceTable::of(database, source), name);
    }
  }
  return found;
}

}  // namespace starsink::pipeline
