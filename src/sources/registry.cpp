#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/assertion.h"
#include "base/stable_hash.h"
#include "base/text.h"
#include "sources/connector.h"

namespace starsink::sources {

extern const Connector kFileConnector, kStdinConnector, kHttpConnector, kKafkaConnector;

std::span<const Connector* const> all_connectors() {
  static constexpr const Connector* kAll[] = {&kFileConnector, &kStdinConnector, &kHttpConnector, &kKafkaConnector};
  return kAll;
}

const Connector& connector_for(const config::SourceSettings& source) {
  if (!source.paths.empty()) return kFileConnector;
  const auto found = std::ranges::find(all_connectors(), source.type, &Connector::name);
  STARSINK_ASSERT(found != all_connectors().end());
  return **found;
}

std::string bookmark_partition(const config::Settings& settings) {
  if (!settings.sink.job_name.empty()) return "(bookmarks)";
  const config::SourceSettings& source = settings.source;
  std::vector<std::string> parts{source.table, source.tables, source.tables_exclude, settings.sink.database};
  for (const config::Route& route : settings.routes) parts.insert(parts.end(), {route.source_table, route.sink_table});
  for (const std::string& path : source.replaced_paths.value_or(source.paths))
    parts.push_back(std::filesystem::absolute(path).lexically_normal());
  return fmt::format("(bookmarks {:x})", stable_hash(join(parts, "\n")));
}

}  // namespace starsink::sources
