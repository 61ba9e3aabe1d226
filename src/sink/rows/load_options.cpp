#include "sink/rows/load_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"

namespace starsink::sink {
namespace {

struct OwnedProperty {
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view kRemoveIt = "remove it";
constexpr std::string_view kUseTables = "remove it, and choose columns in the tables block";

/// Headers that would change which rows or columns land, or break the protocol.
constexpr std::array kOwnedProperties = std::to_array<OwnedProperty>({
    {"columns",
     "remove it. In the tables block, include-columns chooses columns, and load-expressions computes them, as in "
     "'users: to_bitmap(uid)'"},
    {"jsonpaths", kUseTables},
    {"json_root", kUseTables},
    {"label", "use sink.label-prefix"},
    {"db", "use route"},
    {"table", "use route"},
    {"authorization", "use username and password"},
    {"content-encoding", "use sink.compression"},
    {"transaction_type", "use sink.transaction.multi-table.enabled"},
    {"content-length", kRemoveIt},
    {"transfer-encoding", kRemoveIt},
    {"expect", kRemoveIt},
    {"skip_header", kRemoveIt},
});

/// These describe the body's format, which starsink chooses itself. They are ignored, as Flink files often have them.
constexpr std::array kBodyProperties =
    std::to_array<std::string_view>({"format", "strip_outer_array", "ignore_json_size", "column_separator",
                                     "row_delimiter", "enclose", "escape", "trim_space"});

std::optional<Compression> compression_named(std::string_view name) {
  if (equals_ignoring_case(name, "lz4_frame")) return Compression::kLz4;
  if (equals_ignoring_case(name, "zstd")) return Compression::kZstd;
  return std::nullopt;
}

std::string property_problem(const std::string& name, const std::string& value, const Config& config) {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string::npos ||
      std::ranges::any_of(value, [](unsigned char c) { return c < 0x20; })) {
    return "a header's name takes lower-case letters, digits, - and _, and its value no control character; correct it";
  }
  if (const auto* owned = std::ranges::find(kOwnedProperties, name, &OwnedProperty::name);
      owned != kOwnedProperties.end()) {
    return fmt::format("starsink decides this header; {}", owned->remedy);
  }
  if (name == "enable_merge_commit" && !equals_ignoring_case(value, "false"))
    return "merge commit is not supported; remove it";
  if (name == "compression" && !compression_named(value)) return "use lz4_frame or zstd";
  if (name == "timeout" && parse_number<int>(value).value_or(0) <= 0) return "give a number of seconds";
  if (name == "partial_update_mode" && config.multi_table && value != "row") {
    return "a multi-table transaction silently uses row mode; remove it, or turn sink.transaction.multi-table.enabled "
           "off";
  }
  // The server fails a multi-table commit in which it has left out all of a table's rows.
  if (name == "where" && config.multi_table) {
    return "a multi-table commit fails if the filter takes none of a table's rows; remove it, and filter the input or "
           "read the table through a view";
  }
  if (name == "max_filter_ratio" && config.multi_table && parse_number<double>(value) >= 1) {
    return "a multi-table commit fails if the server drops all of a table's rows; remove it, and set "
           "pipeline.dead-letter to go on past bad rows";
  }
  return {};
}

}  // namespace

std::string load_properties_problem(const Config& config, const TableSchema& schema) {
  if (!schema.keyed() || !config.load_properties.contains("where")) return {};
  return "sink.properties.where would drop deletes, and the updates that take a row out of the filter, so old rows "
         "would stay; remove it, and filter the input or read the table through a view";
}

std::vector<Error> check_load_properties(const Config& config) {
  std::vector<Error> problems;
  for (const auto& [name, value] : config.load_properties) {
    if (const auto problem = property_problem(name, value, config); !problem.empty()) {
      problems.emplace_back(ErrorKind::kConfig, fmt::format("sink.properties.{}: {}", printable(name), problem));
    }
  }
  return problems;
}

Config with_properties_applied(Config config) {
  const auto take = [&](const std::string& name) {
    auto node = config.load_properties.extract(name);
    return node ? std::move(node.mapped()) : std::string();
  };
  for (const auto name : kBodyProperties) take(std::string(name));
  config.compression = compression_named(take("compression")).value_or(config.compression);
  if (const auto seconds = parse_number<int>(take("timeout")))
    config.transaction_timeout = std::chrono::seconds(*seconds);

  TableSettings every_table{.name = R"(\.*)", .merge_condition = take("merge_condition")};
  if (equals_ignoring_case(take("partial_update"), "true")) every_table.partial_update = true;
  if (every_table.partial_update || !every_table.merge_condition.empty())
    config.tables.push_back(std::move(every_table));
  return config;
}

std::string load_time_zone_header(const Config& config) {
  if (const auto given = config.load_properties.find("timezone"); given != config.load_properties.end())
    return given->second;
  const size_t sign = config.time_zone.find_first_of("+-");
  const bool is_offset = sign == 3 && (config.time_zone.starts_with("GMT") || config.time_zone.starts_with("UTC"));
  return config.time_zone.substr(is_offset ? sign : 0);
}

std::vector<std::string> common_load_headers(const Config& config) {
  auto properties = config.load_properties;
  // Without strict mode a value that the server cannot convert silently becomes NULL.
  properties.try_emplace("strict_mode", "true");
  properties["timezone"] = load_time_zone_header(config);

  std::vector<std::string> headers;
  headers.reserve(properties.size());
  for (const auto& [name, value] : properties) headers.push_back(fmt::format("{}: {}", name, value));
  return headers;
}

}  // namespace starsink::sink
