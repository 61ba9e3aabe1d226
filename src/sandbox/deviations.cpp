#include "sandbox/deviations.h"

#include <fmt/format.h>

#include <algorithm>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

/// In the order of Deviation.
constexpr const char* kDeviationNames[] = {
    "tables-visible-one-by-one",
    "visible-before-commit",
    "rollback-keeps-rows",
    "label-state-unknown",
    "label-reuse",
    "lone-large-row-doubled",
    "deletes-ignored",
    "partial-update-wipes",
    "merge-condition-ignored",
    "to-binary-keeps-text",
    "decimal-through-double",
    "datetime-drops-fraction",
    "default-timestamp-in-utc-plus-3",
    "strict-mode-ignored",
    "add-column-ignored",
    "modify-column-loses-rows",
    "rename-column-loses-values",
    "drop-column-ignored",
    "truncate-ignored",
    "loads-view-empty",
    "explicit-limit-ignored",
};
static_assert(std::size(kDeviationNames) == static_cast<std::size_t>(Deviation::kExplicitLimitIgnored) + 1);

}  // namespace

bool deviates(const Options& options, Deviation deviation) {
  return !options.deviations.empty() && options.deviations.contains(kDeviationNames[static_cast<int>(deviation)]);
}

void check_deviations(const Options& options) {
  const std::vector<std::string> valid(std::begin(kDeviationNames), std::end(kDeviationNames));
  for (const std::string& name : options.deviations) {
    if (std::find(valid.begin(), valid.end(), name) != valid.end()) continue;
    throw Error(fmt::format("unknown deviation '{}'; use one of: {}", name, join(valid, ", ")));
  }
}

}  // namespace starsink::sandbox
