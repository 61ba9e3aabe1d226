#include <algorithm>

#include "base/assertion.h"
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

}  // namespace starsink::sources
