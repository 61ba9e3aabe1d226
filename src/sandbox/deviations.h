#pragma once

#include <algorithm>
#include <string_view>

#include "starsink/sandbox.h"

namespace starsink::sandbox {

/// The ways in which the sandbox can be made to differ from StarRocks. docs/sandbox.md describes each.
inline constexpr std::string_view kDeviations[] = {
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
    "tables-config-missing",
    "table-comment-hidden",
    "process-list-empty",
    "explicit-limit-ignored",
};

constexpr bool is_deviation(std::string_view name) { return std::ranges::count(kDeviations, name) > 0; }

/// The name of a deviation. A name that kDeviations does not list is a compile error.
struct Deviation {
  consteval Deviation(const char* text) : name(text) {  // NOLINT(google-explicit-constructor)
    if (!is_deviation(text)) throw Error("unknown deviation");
  }
  const char* name;
};

inline bool deviates(const Options& options, Deviation deviation) {
  return !options.deviations.empty() && options.deviations.contains(deviation.name);
}

}  // namespace starsink::sandbox
