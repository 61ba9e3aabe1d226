// A compact row may go into its table unparsed, and one with a space in it never does. Both must end the same way.

#include <fmt/format.h>

#include <filesystem>
#include <random>

#include "base/text.h"
#include "pipeline/harness.h"

namespace starsink::pipeline {
namespace {

struct TwinColumn {
  const char* name;
  const char* type;
  const char* usual;
};
constexpr TwinColumn kTwinColumns[] = {{"s", "VARCHAR(8)", R"("text")"},
                                       {"b", "BOOLEAN", "true"},
                                       {"t", "TINYINT", "7"},
                                       {"n", "BIGINT", "123456"},
                                       {"f", "DOUBLE", "1.5"},
                                       {"d", "DECIMAL(6,2)", "12.25"},
                                       {"day", "DATE", R"("2024-01-02")"},
                                       {"at", "DATETIME", R"("2024-01-02 03:04:05")"},
                                       {"j", "JSON", "null"},
                                       {"a", "ARRAY<INT>", "null"}};

std::vector<std::string> odd_values() {
  return split(R"(null|true|false|0|1|2|-0|-128|128|1.0|1.005|1e2|1E400|0.1000000000000000055511|9007199254740993|)"
               R"(9223372036854775808|""|"7"|"1.5"|"true"|"NaN"|"123456789"|"é\n"|"\ud800"|"a}b"|"2024-02-29"|)"
               R"("2023-02-29"|"0000-00-00"|"0000-01-01"|"infinity"|"2024-01-02T03:04:05Z"|"2024-01-02 03:04:05.5"|)"
               R"("2024-01-02 03:04:05.1234567"|[1]|{"k":1}|{}|01|1.|-|nul|nullx|"open|1,"id":2|1,"more":2|1})",
               '|');
}

struct TwinCase {
  const char* format;
  bool marked;
  bool existing;
  const char* behavior;
};

void PrintTo(const TwinCase& each, std::ostream* out) {
  *out << each.format << (each.marked ? "Marked" : "") << (each.existing ? "" : "Inferred");
}

class Twins : public PipelineTest, public testing::WithParamInterface<TwinCase> {
 protected:
  /// Each odd value in each column, in a seeded order and between usual rows. '~' stands where the space may go.
  static std::string input() {
    std::vector<std::pair<size_t, std::string>> oddities;
    for (size_t column = 0; column < std::size(kTwinColumns); ++column) {
      for (const auto& value : odd_values()) oddities.emplace_back(column, value);
    }
    std::mt19937 random(1);
    std::ranges::shuffle(oddities, random);
    std::string text;
    int id = 0;
    for (const auto& [odd_column, value] : oddities) {
      for (const bool odd : {false, false, true}) {
        std::string row = fmt::format(R"({{~"id":{})", ++id);
        for (size_t column = 0; column < std::size(kTwinColumns); ++column) {
          const auto& [name, type, usual] = kTwinColumns[column];
          row += fmt::format(R"(,"{}":{})", name, odd && column == odd_column ? value : usual);
        }
        text += line_of(row + '}', random);
      }
    }
    for (int partition = 0; GetParam().marked && partition < 2; ++partition)
      text += fmt::format("{{\"partition\":{},\"txn_end\":true}}\n", partition);
    return text;
  }

  static std::string line_of(const std::string& row, std::mt19937& random) {
    if (GetParam().format == std::string_view("json")) return row + '\n';
    if (!GetParam().marked) return R"({"table":"s.t","row":)" + row + "}\n";
    const auto partition = random() % 2;
    return fmt::format("{{\"table\":\"s.t\",\"row\":{},\"partition\":{},\"txn_end\":{}}}\n", row, partition,
                       random() % 4 > 0);
  }

  struct Ending {
    Counters counters;
    Rows rows;
    std::vector<std::string> ddl;
  };

  Ending load(const std::string& space) {
    server.execute("DROP TABLE IF EXISTS t");
    std::filesystem::remove(dead_letter_path());
    std::string columns = "id BIGINT NOT NULL";
    for (const auto& [name, type, usual] : kTwinColumns) columns += fmt::format(", `{}` {}", name, type);
    if (GetParam().existing) server.create_table("t", columns, "id");
    const Outcome outcome = run(join(split(input(), '~'), space));
    EXPECT_THAT(outcome, Succeeds());
    return {outcome.counters, rows("SELECT * FROM t ORDER BY id"), ddl};
  }
};

TEST_P(Twins, EndTheSameWay) {
  use(GetParam().format);
  if (GetParam().format == std::string_view("json")) source["table"] = "s.t";
  if (GetParam().marked) source["transactions"] = "marked";
  behave(GetParam().behavior);
  use_dead_letters();
  tables = "[{name: $DB.t, primary-key: [id]}]";
  const Ending parsed = load(" ");
  const Ending plain = load("");

  EXPECT_GT(parsed.rows.size(), 500);
  EXPECT_GT(parsed.counters.dead_letters, 50);
  EXPECT_EQ(plain.counters.dead_letters, parsed.counters.dead_letters);
  EXPECT_EQ(plain.counters.zero_dates, parsed.counters.zero_dates);
  EXPECT_EQ(plain.counters.infinite_dates, parsed.counters.infinite_dates);
  EXPECT_EQ(plain.ddl, parsed.ddl);
  for (size_t row = 0; row < std::min(plain.rows.size(), parsed.rows.size()); ++row)
    ASSERT_EQ(plain.rows[row], parsed.rows[row]);
  EXPECT_EQ(plain.rows.size(), parsed.rows.size());
}

INSTANTIATE_TEST_SUITE_P(PlainRows, Twins,
                         testing::Values(TwinCase{"events", false, true, "ignore"},
                                         TwinCase{"events", true, true, "ignore"},
                                         TwinCase{"json", false, true, "lenient"},
                                         TwinCase{"json", false, false, "lenient"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace starsink::pipeline
