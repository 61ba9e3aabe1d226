#include "sandbox/sql/variables.h"

#include <limits>

namespace starsink::sandbox {

std::map<std::string, std::string> system_variables(const World& world) {
  const Options& options = world.options;
  std::map<std::string, std::string> variables{
      {"lower_case_table_names", "0"},
      {"sql_select_limit", std::to_string(options.sql_select_limit.value_or(std::numeric_limits<std::int64_t>::max()))},
      {"system_time_zone", "UTC"},
      {"time_zone", options.time_zone},
      {"version", "8.0.33"},
      {"version_comment", options.version},
  };
  if (world.release >= Release::k4_0_0) {
    variables["enable_table_name_case_insensitive"] = options.case_insensitive_names ? "1" : "0";
  }
  return variables;
}

}  // namespace starsink::sandbox
