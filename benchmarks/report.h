#pragma once

#include <string>
#include <vector>

#include "cases.h"

// These functions format the results. Each figure is the median of the runs, shown with their minimum and maximum.

namespace starsink::bench {

/// Two Markdown tables: the figures, then the targets.
std::string as_tables(const std::vector<Case>& cases);
std::string as_json(const std::vector<Case>& cases);
/// An SVG bar chart of rows a second.
std::string as_chart(const std::vector<Case>& cases);

}  // namespace starsink::bench
