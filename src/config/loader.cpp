#include "config/loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <system_error>

#include "base/regex.h"
#include "base/text.h"
#include "config/consistency.h"
#include "config/document.h"
#include "config/options/flink.h"
#include "config/options/option.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

constexpr size_t kMaxFileSize = size_t{4} << 20;

std::string read_pipeline_file(const std::string& path) {
  // The buffer is not cleared, so its unused pages take no memory.
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxFileSize + 1);
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  const size_t size = file ? std::fread(buffer.get(), 1, kMaxFileSize + 1, file.get()) : 0;
  if (!file || std::ferror(file.get()) != 0) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: cannot read the pipeline file: {}; check the path", path,
                                                std::generic_category().message(errno)));
  }
  if (size > kMaxFileSize) {
    throw Error(ErrorKind::kConfig,
                fmt::format("{}: too large for a pipeline file, which may have {} MiB; if it holds rows, give it with "
                            "--input, and otherwise name many tables with one pattern",
                            path, kMaxFileSize >> 20));
  }
  return {buffer.get(), size};
}

void read_first(std::string_view key, std::vector<YamlKey>& entries) {
  std::ranges::stable_partition(entries, [&](const YamlKey& entry) { return entry.key == key; });
}

/// Substitutes variables in a value that may hold a password. Its text stays out of the error, because the `${` may be
/// part of that password, unless the value is nothing but a variable's usual name.
std::string substitute_in_secret(const std::string& text) {
  try {
    return substitute_variables(text);
  } catch (const Error&) {
    if (Regex(R"(\$\{[A-Z_0-9]+\})").match(text)) throw;
    throw Error(ErrorKind::kConfig,
                "uses an environment variable that is not set; export it, or write $${ if the ${ is part of the text");
  }
}

/// Reads a document's keys into settings. It continues after a problem, so that the user sees all problems at once.
class SettingsReader {
 public:
  SettingsReader(const std::string& path, const LoadOptions& options)
      : options_(options), directory_(path.substr(0, path.rfind('/') + 1)), groups_(block_groups(settings_)) {
    settings_.file = path;
  }

  Loaded read(const std::vector<YamlKey>& document) && {
    for (const auto& entry : document) assign_to_block(entry);
    const size_t earlier_problems = problems_.size();
    read_source();
    const bool source_read = problems_.size() == earlier_problems;
    read_sink();
    read_block("pipeline");
    settings_.pipeline.time_zone_set = lines_.contains("pipeline.local-time-zone");
    settings_.pipeline.schema_change_behavior_set = lines_.contains("pipeline.schema.change.behavior");
    if (!options_.for_library) report(parking_conflicts(settings_));
    read_tables();
    if (!ignored_.empty()) {
      settings_.notices.push_back(fmt::format("{}: these Flink options mean nothing here and are ignored: {}",
                                              settings_.file, join(ignored_, ", ")));
    }
    Loaded loaded{.settings = std::move(settings_), .source_read = source_read};
    for (auto& problem : problems_) loaded.problems.push_back(std::move(problem.second));
    return loaded;
  }

 private:
  void report(int line, std::string_view message) {
    problems_.emplace(line, fmt::format("{}{}: {}", settings_.file, line > 0 ? fmt::format(":{}", line) : "", message));
  }

  /// Skips conflicts of an option that could not be read, because that option has been reported already.
  void report(const std::vector<Conflict>& conflicts) {
    for (const auto& [option, message] : conflicts) {
      if (!failed_.contains(option)) report(lines_[option], fmt::format("{}: {}", option, message));
    }
  }

  void assign_to_block(YamlKey entry) {
    const std::string block = entry.key.substr(0, entry.key.find('.'));
    const std::vector<std::string> blocks = {"source", "sink", "pipeline", "route", "tables"};
    if (std::ranges::find(blocks, block) == blocks.end()) {
      report_unknown_block(block, entry, nearest(block, blocks));
    } else if (entry.key != block) {
      entry.key.erase(0, block.size() + 1);
      blocks_[block].push_back(std::move(entry));
    } else if (block == "route" || block == "tables") {
      std::ranges::move(entry.mappings, std::back_inserter(lists_[block]));
      if (!join(entry.items, "").empty()) {
        report(entry.line, fmt::format("{} is a list of entries, each starting with '- {}: '", block,
                                       block == "route" ? "source-table" : "name"));
      }
    } else if (!entry.mappings.empty() || !join(entry.items, "").empty()) {
      report(entry.line, fmt::format("{} takes 'key: value' lines indented under it, with no '-' before them", block));
      failed_.insert(block);
    }
  }

  void report_unknown_block(const std::string& block, const YamlKey& entry, const std::string& close) {
    if (handle_flink_option(block, entry) || !failed_.insert(block).second) return;
    const bool misplaced = std::ranges::any_of(
        groups_, [&](const OptionGroup& group) { return find_option(groups_, group.block, entry.key).has_value(); });
    report(entry.line, close.empty() || misplaced
                           ? unknown_key_message(groups_, "", entry.key)
                           : fmt::format("unknown block '{}'; did you mean '{}'?", printable(block), close));
  }

  /// Records the entry as ignored, or reports it as refused, if only Flink has that option. Returns whether it did.
  bool handle_flink_option(const std::string& name, const YamlKey& entry) {
    try {
      if (!is_ignored_flink_option(name, entry.mappings.empty() ? entry.items : std::vector{name})) return false;
      ignored_.push_back(name);
    } catch (const Error& error) {
      report(entry.line, fmt::format("{}: {}", printable(name), error.what()));
    }
    return true;
  }

  void read_source() {
    auto& entries = blocks_["source"];
    const auto only_for_binary = [&](const YamlKey& entry) {
      const auto found = find_option(groups_, "source", entry.key);
      return !found || !found->group->library;
    };
    if (options_.source_optional && std::ranges::none_of(entries, only_for_binary)) options_.for_library = true;
    if (options_.for_library) std::erase_if(entries, only_for_binary);
    // The type is read first, because it decides which other options apply.
    read_first("type", entries);
    for (const auto& entry : entries) {
      read_entry(groups_, "source", "source", entry);
      if (failed_.contains("source.type")) return;
    }
    if (!options_.for_library) report(source_conflicts(settings_.source));
  }

  void read_sink() {
    if (blocks_["sink"].empty() && !failed_.contains("sink") && !options_.skip_connection) {
      report(0, "the sink block is missing; give one with jdbc-url, load-url, username and password");
    }
    read_block("sink");
    // Two options set the buffer's size. If the file gives both, the one for the chosen mode wins.
    const auto size = buffer_sizes_.find(settings_.sink.multi_table ? "sink.transaction.multi-table.buffer-size"
                                                                    : "sink.buffer-flush.max-bytes");
    if (size != buffer_sizes_.end()) settings_.sink.buffer_size = size->second;
  }

  void read_block(const std::string& block) {
    for (const auto& entry : blocks_[block]) read_entry(groups_, block, block, entry);
  }

  void read_tables() {
    const size_t earlier_problems = problems_.size();
    read_list("route", add_route);
    read_list("tables", add_table_entry);
    for (size_t i = 0; i < settings_.tables.size(); ++i) settings_.tables[i].name = settings_.sink.tables[i].name;
    report(table_conflicts(settings_));
    if (!options_.for_library) report(delete_conflicts(settings_));
    if (problems_.size() == earlier_problems) report(resolve_database(settings_));
  }

  void read_list(const std::string& block, OptionGroup (*add_item)(Settings&)) {
    auto& items = lists_[block];
    if (!blocks_[block].empty()) items.push_back(blocks_[block]);  // A single item may omit the '-'.
    for (size_t i = 0; i < items.size(); ++i) {
      const OptionGroups groups = {add_item(settings_)};
      const std::string scope = fmt::format("{} {}", block, i + 1);
      const size_t earlier_problems = problems_.size();
      if (!items[i].empty()) lines_[scope] = items[i].front().line;
      read_first("source-table", items[i]);  // `sink-table` may refer to its groups.
      for (const auto& entry : items[i]) read_entry(groups, block, scope, entry);
      if (problems_.size() > earlier_problems) failed_.insert(scope);
    }
  }

  /// `scope` names the place in messages. It is the block, or an item of a list such as "route 2".
  void read_entry(const OptionGroups& groups, const std::string& block, const std::string& scope,
                  const YamlKey& entry) {
    if (handle_flink_option(qualified_name(block, entry.key), entry)) return;
    const auto found = find_option(groups, block, entry.key);
    if (!found) {
      report(entry.line, unknown_key_message(groups, block, entry.key));
      return;
    }
    const std::string key = std::string(found->option->name) + (found->map_key.empty() ? "" : "." + found->map_key);
    const std::string name = scope == block ? qualified_name(block, key) : fmt::format("{}, {}", scope, key);
    if (const auto [first, added] = lines_.emplace(name, entry.line); !added) {
      report(entry.line, fmt::format("{} is set on line {} too; keep one", printable(name), first->second));
      return;
    }
    if (options_.skip_connection && found->group->title == kConnectionTitle && key != "type") return;
    try {
      check_source_type(*found->group);
      const OptionText input = input_of(entry, *found);
      found->option->field.read(input);
      if (name == "source.encoding" && options_.check_encoding && !input.scalar().empty()) {
        options_.check_encoding(input.scalar());
      }
      buffer_sizes_[name] = settings_.sink.buffer_size;
    } catch (const Error& error) {
      failed_.insert(name);
      const bool bare = found->option->name == key && scope == "sink" && key != "type";
      report(entry.line, fmt::format("{}: {}", printable(bare ? key : name), error.what()));
    }
  }

  void check_source_type(const OptionGroup& group) const {
    if (group.sources.empty() || std::ranges::count(group.sources, settings_.source.type) > 0) {
      return;
    }
    throw Error(ErrorKind::kConfig,
                fmt::format("does not apply to a source of type {}; remove it, or set source.type to {}",
                            settings_.source.type, group.sources.front()));
  }

  [[nodiscard]] OptionText input_of(const YamlKey& entry, const FoundOption& found) const {
    if (!entry.problem.empty()) throw Error(ErrorKind::kConfig, entry.problem);
    if (!entry.mappings.empty()) {
      throw Error(ErrorKind::kConfig, "takes no list of 'key: value' items; remove the '-' or the colon");
    }
    OptionText input{.is_list = entry.is_list, .map_key = found.map_key, .directory = directory_};
    const std::string pattern = found.option->name == "sink-table" ? settings_.routes.back().source_table : "";
    for (const auto& item : entry.items) {
      input.items.push_back(found.option->field.secrets ? substitute_in_secret(item)
                                                        : substitute_variables(item, pattern));
    }
    return input;
  }

  LoadOptions options_;
  std::string directory_;
  Settings settings_;
  OptionGroups groups_;  ///< Bound to the fields of `settings_`.
  std::map<std::string, std::vector<YamlKey>> blocks_;
  std::map<std::string, std::vector<std::vector<YamlKey>>> lists_;
  std::map<std::string, int> lines_;            ///< The line of each option that the file gives.
  std::map<std::string, size_t> buffer_sizes_;  ///< The buffer's size just after each option was read.
  std::set<std::string> failed_;                ///< The options and blocks that could not be read.
  std::vector<std::string> ignored_;
  std::multimap<int, std::string> problems_;  ///< Sorted by line.
};

Loaded unreadable(const Error& error) { return {.problems = {error.what()}, .readable = false}; }

}  // namespace

Loaded parse_settings(std::string_view content, const std::string& path, const LoadOptions& options) {
  try {
    return SettingsReader(path, options).read(parse_document(content, path));
  } catch (const Error& error) {
    return unreadable(error);
  }
}

Loaded read_settings(const std::string& path, const LoadOptions& options) {
  try {
    return parse_settings(read_pipeline_file(path), path, options);
  } catch (const Error& error) {
    return unreadable(error);
  }
}

Settings load_settings(const std::string& path, const LoadOptions& options) {
  Loaded loaded = read_settings(path, options);
  if (!loaded.problems.empty()) throw Error(ErrorKind::kConfig, join(loaded.problems, "\n"));
  return std::move(loaded.settings);
}

}  // namespace starsink::config

namespace starsink {

Config Config::load(const std::string& path) { return config::load_settings(path, {.for_library = true}).sink; }

Config& Config::set(std::string_view option, std::string_view value) {
  std::string_view block = "sink";
  for (const std::string_view other : {"pipeline", "source"}) {
    if (config::is_under(option, other)) block = other;
  }
  config::Settings settings{.sink = *this};
  const auto groups = config::block_groups(settings);
  const auto found = config::find_option(groups, block, option);
  config::OptionText input{.items = {std::string(value)}, .map_key = found ? found->map_key : ""};
  try {
    if (config::is_ignored_flink_option(config::qualified_name(block, option), input.items)) return *this;
    if (found && !found->group->library) throw Error(ErrorKind::kConfig, "only the starsink binary has this option");
    if (found) found->option->field.read(input);
  } catch (const Error& error) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: {}", printable(option), error.what()));
  }
  if (!found) throw Error(ErrorKind::kConfig, config::unknown_key_message(groups, block, option));
  return *this = std::move(settings.sink);
}

}  // namespace starsink
