#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "pipeline/harness.h"

namespace starsink::pipeline {

/// Writes a MySQL stream for the database "shop" in the format that is in use. Each statement has a time of its own.
class StatementTest : public PipelineTest {
 protected:
  StatementTest() { use("canal-json"); }

  /// An insert. A cell is "name=value", and the first is the key.
  std::string row(const std::vector<std::string>& cells, const std::string& table = "t") {
    const bool is_canal = source["format"] == "canal-json";
    std::vector<std::string> values;
    std::vector<std::string> types;
    for (const std::string& cell : cells) {
      const std::vector<std::string> sides = split(cell, '=');
      values.push_back(fmt::format(R"("{}":{})", sides[0], is_canal ? json_string(sides[1]) : sides[1]));
      types.push_back(fmt::format(R"("{}":"int")", sides[0]));
    }
    if (is_canal) return canal::insert(table, join(values, ","), join(types, ","));
    if (source["format"] == "maxwell-json") {
      return lines({fmt::format(R"({{"database":"shop","table":"{}","type":"insert","commit":true,)"
                                R"("primary_key_columns":["id"],"data":{{{}}}}})",
                                table, join(values, ","))});
    }
    return lines(
        {fmt::format(R"({{"op":"c","after":{{{}}},"source":{{"connector":"mysql","db":"shop","table":"{}"}}}})",
                     join(values, ","), table)});
  }

  /// `table` is the one that Maxwell would name.
  std::string sql(const std::string& text, const std::string& table = "t") {
    time_ += 1000;
    if (source["format"] == "canal-json") {
      return lines({fmt::format(R"({{"database":"shop","isDdl":true,"type":"QUERY","es":{},"sql":{}}})", time_,
                                json_string(text))});
    }
    if (source["format"] == "debezium-json") {
      return lines({fmt::format(
          R"({{"source":{{"connector":"mysql","db":"shop","ts_ms":{}}},"databaseName":"shop","ddl":{},"tableChanges":[]}})",
          time_, json_string(text))});
    }
    const std::string lower = to_lower(text);
    if (contains(lower, "trigger") || lower.starts_with("analyze")) return "";
    const char* type = lower.starts_with("create") ? "create" : (lower.starts_with("drop") ? "drop" : "alter");
    return lines({fmt::format(
        R"({{"type":"table-{0}","database":"shop","table":"{1}","ts":{2},"sql":{3},"old":{4},"def":{4}}})", type, table,
        time_, json_string(text), R"({"columns":[{"name":"id","type":"int"}],"primary-key":["id"]})")});
  }

  Rows select(const std::string& list = "*", const std::string& table = "t") {
    return rows(fmt::format("SELECT {} FROM `{}` ORDER BY id", list, table));
  }

  /// Does what the message of a stop at a statement says.
  void skip_statement_of(const Outcome& stop) {
    const std::string option = "pipeline.skip-statements: ";
    const size_t start = stop.error.find(option);
    ASSERT_NE(start, std::string::npos) << stop.error;
    pipeline["skip-statements"] = stop.error.substr(start + option.size());
  }

 private:
  uint64_t time_ = 1'766'000'000'000;
};

}  // namespace starsink::pipeline
