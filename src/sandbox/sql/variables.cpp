#include "sandbox/sql/variables.h"

#include <limits>

namespace starsink::sandbox {

std::map<std::string, std::string> system_variables(const World& world) {
  const Options& options = world.options;
  // Most are here because MySQL Connector/J asks for them when it connects.
  std::map<std::string, std::string> variables{
      {"auto_increment_increment", "1"},
      {"autocommit", "1"},
      {"character_set_client", "utf8"},
      {"character_set_connection", "utf8"},
      {"character_set_results", "utf8"},
      {"character_set_server", "utf8"},
      {"collation_connection", "utf8_general_ci"},
      {"collation_server", "utf8_general_ci"},
      {"init_connect", ""},
      {"interactive_timeout", "3600"},
      {"language", "/starrocks/share/english/"},
      {"license", "Apache License 2.0"},
      {"lower_case_table_names", "0"},
      {"max_allowed_packet", "33554432"},
      {"net_buffer_length", "16384"},
      {"net_write_timeout", "60"},
      {"performance_schema", "0"},
      {"query_cache_size", "1048576"},
      {"query_cache_type", "0"},
      {"sql_mode", "ONLY_FULL_GROUP_BY"},

      {"sql_select_limit", std::to_string(options.sql_select_limit.value_or(std::numeric_limits<std::int64_t>::max()))},
      {"system_time_zone", "UTC"},
      {"time_zone", options.time_zone},
      {"transaction_isolation", "REPEATABLE-READ"},
      {"transaction_read_only", "0"},
      {"tx_isolation", "REPEATABLE-READ"},
      {"tx_read_only", "0"},
      {"version", "8.0.33"},
      {"version_comment", options.version},
      {"wait_timeout", "28800"},
  };
  if (world.release >= Release::k4_0_0) {
    variables["enable_table_name_case_insensitive"] = options.case_insensitive_names ? "1" : "0";
  }
  return variables;
}

}  // namespace starsink::sandbox
