// These checks test what the server does with the rows of a load.

#include <fmt/format.h>

#include "base/text.h"
#include "cli/selftest/check.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

/// starsink keeps one row for each key, so it must tell keys apart as the server does: byte for byte.
void check_upserts(Fixture& fixture) {
  const TestTable target =
      fixture.open(fixture.create_table("`k` VARCHAR(8) NOT NULL, `v` INT NULL", "PRIMARY KEY (`id`, `k`)"));
  target.store({R"({"id":1,"k":"a","v":1})", R"({"id":2,"k":"a","v":2})", R"({"id":3,"k":"a","v":3})"});
  target.store({R"({"id":1,"k":"a","v":null})", R"({"id":2,"k":"A","v":2})", R"({"id":3,"k":"a ","v":3})"});
  fixture.expect_rows("after upserts of one equal and two nearly equal keys", target.name, "`id`, `v`",
                      "(1, NULL) (2, 2) (2, 2) (3, 3) (3, 3)");
}

void check_deletes(Fixture& fixture) {
  const TestTable target = fixture.open(fixture.create_table("`v` INT NOT NULL"));
  target.store({R"({"id":1,"v":1})", R"({"id":2,"v":2})", R"({"id":3,"v":3})"});
  for (const char* key : {R"({"id":1})", R"({"id":2})", R"({"id":9})"}) target.writer.remove(target.table, key);
  target.store({R"({"id":2,"v":20})"});
  fixture.expect_rows("after deleting 1 and 2, and writing 2 again", target.name, "`id`, `v`", "(2, 20) (3, 3)");
  target.writer.remove(target.table, R"({"id":3})");
  target.writer.flush();
  fixture.expect_rows("after a load that only deletes 3", target.name, "`id`, `v`", "(2, 20)");
}

void check_partial_updates(Fixture& fixture) {
  fixture.config.tables = {{.name = R"(\.*)", .partial_update = true}};
  const TestTable target = fixture.open(fixture.create_table("`a` INT NULL, `b` INT NULL DEFAULT '7'"));
  target.store({R"({"id":1,"a":1,"b":1})"});
  target.store({R"({"id":1,"a":10})", R"({"id":2,"a":20})"});
  fixture.expect_rows("after rows that leave the last column out", target.name, "`id`, `a`, `b`",
                      "(1, 10, 1) (2, 20, 7)");
}

void check_merge_condition(Fixture& fixture) {
  fixture.config.tables = {{.name = R"(\.*)", .merge_condition = "seq"}};
  const TestTable target = fixture.open(fixture.create_table("`seq` INT NOT NULL, `v` VARCHAR(8) NULL"));
  target.store(
      {R"({"id":1,"seq":5,"v":"first"})", R"({"id":2,"seq":5,"v":"first"})", R"({"id":3,"seq":5,"v":"first"})"});
  target.store(
      {R"({"id":1,"seq":4,"v":"older"})", R"({"id":2,"seq":5,"v":"equal"})", R"({"id":3,"seq":6,"v":"newer"})"});
  fixture.expect_rows("after an older, an equal and a newer row", target.name, "`id`, `v`",
                      "(1, first) (2, equal) (3, newer)");
}

void check_strict_mode(Fixture& fixture) {
  // The row must get past starsink's own check.
  fixture.config.validate_rows = false;
  const TestTable target = fixture.open(fixture.create_table("`v` INT NULL", Fixture::kKeyless));
  target.writer.upsert(target.table, R"({"id":1,"v":1})", {.partition = 0});
  target.writer.upsert(target.table, R"({"id":2,"v":"no number"})", {.partition = 0, .txn_end = true});
  try {
    target.writer.flush();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kBadData) return;
    throw;
  }
  throw CheckFailed("a load with text in an INT column", "a refusal", "that it committed");
}

void check_large_row(Fixture& fixture) {
  constexpr size_t kRows = 201;
  constexpr size_t kLargeBytes = 1'040'000;
  const TableName name = fixture.create_table("`v` VARCHAR(1048576) NULL", Fixture::kKeyless);
  std::vector<std::string> rows;
  for (size_t id = 0; id < kRows; ++id)
    rows.push_back(fmt::format(R"({{"id":{},"v":"{}"}})", id, std::string(id == kRows / 2 ? kLargeBytes : 100, 'x')));
  fixture.open(name).store(rows);

  const transport::SqlRow found =
      fixture.connection
          .read(fmt::format("SELECT COUNT(*), COUNT(DISTINCT `id`), MAX(length(`v`)) FROM {} LIMIT 1",
                            starrocks::quoted_name(name)))
          .at(0);
  expect_equal("the number of rows", std::to_string(kRows), found.at(0).value_or("NULL"));
  expect_equal("the number of different rows", std::to_string(kRows), found.at(1).value_or("NULL"));
  expect_equal("the length of the large value", std::to_string(kLargeBytes), found.at(2).value_or("NULL"));
}

void check_compression(Fixture& fixture) {
  const TableName name = fixture.create_table("`v` VARCHAR(8) NULL", Fixture::kKeyless);
  fixture.config.load_properties.erase("compression");
  fixture.config.compression = Compression::kLz4;
  fixture.open(name).store({R"({"id":1,"v":"lz4"})"});
  fixture.config.compression = Compression::kZstd;
  fixture.open(name).store({R"({"id":2,"v":"zstd"})"});
  fixture.expect_rows("after a load with each codec", name, "`id`, `v`", "(1, lz4) (2, zstd)");
}

void check_new_partitions(Fixture& fixture) {
  const TableName name = fixture.create_table("`on_day` DATE NOT NULL",
                                              "PRIMARY KEY (`id`, `on_day`) PARTITION BY date_trunc('day', `on_day`)");
  fixture.open(name).store({R"({"id":1,"on_day":"2024-02-29"})"});
  fixture.expect_rows("after a row of a new day", name, "`id`, `on_day`", "(1, 2024-02-29)");
}

void check_default_timestamp(Fixture& fixture) {
  // Clocks may differ a little. Zones differ by a quarter of an hour or more.
  constexpr std::chrono::minutes kSlack{7};
  constexpr const char* kFormat = "%Y-%m-%d %H:%M:%S";
  const std::string zone_name = fixture.connection.read("SELECT @@global.time_zone LIMIT 1").at(0).at(0).value_or("");
  const auto zone = starrocks::server_time_zone(zone_name);
  if (!zone) throw CheckFailed("the cluster's time_zone", "a zone that this machine knows", printable(zone_name));

  // The loads name a zone that few clusters have, and the server must not follow it.
  fixture.config.time_zone = "GMT-09:30";
  const TestTable target = fixture.open(fixture.create_table("`at_time` DATETIME NULL DEFAULT CURRENT_TIMESTAMP"));
  const auto expect_now = [&](std::string_view subject, size_t row) {
    const std::string found = fixture.select(target.name, "`at_time`").at(row).at(0).value_or("NULL");
    const auto now = std::chrono::system_clock::now();
    // The hour that repeats when summer time ends has two readings, so the times are compared as a clock shows them.
    const auto fields = DateTimeFields::parse(found);
    const auto shown = fields ? fields->local_time() : std::nullopt;
    if (shown && std::chrono::abs(*shown - wall_clock(std::chrono::floor<std::chrono::seconds>(now), *zone)) <= kSlack)
      return;
    throw CheckFailed(
        subject, fmt::format("about {}, this machine's time in the cluster's zone", cctz::format(kFormat, now, *zone)),
        printable(found));
  };
  target.store({R"({"id":1})"});
  expect_now("the default as the server fills it", 0);
  // Once one row of a load gives the column, starsink has to fill it in the others.
  target.store({R"({"id":2})", R"({"id":3,"at_time":"2000-01-01 00:00:00"})"});
  expect_now("the default as starsink fills it", 1);
}

void check_read_limit(Fixture& fixture) {
  const TableName name = fixture.create_table("`v` INT NULL");
  std::vector<std::string> stored;
  for (int id = 0; id < 2000; ++id) stored.push_back(fmt::format(R"({{"id":{}}})", id));
  fixture.open(name).store(stored);
  const std::string query = fmt::format("SELECT `id` FROM {} ORDER BY `id` LIMIT 1500", starrocks::quoted_name(name));
  // The session variable imitates a global limit. It lasts for one connection only, so each try of the read sets it.
  const SqlRows found = fixture.connection.execute({"SET sql_select_limit = 2", "SYNC", query});
  expect_equal("the rows of a read with LIMIT 1500, under a lower sql_select_limit", "1500",
               std::to_string(found.size()));
}

}  // namespace

std::vector<Check> row_checks() {
  return {{"upserts", check_upserts},
          {"deletes", check_deletes},
          {"partial-updates", check_partial_updates},
          {.name = "merge-condition",
           .run = check_merge_condition,
           .multi_table_since = starrocks::kMultiTableMergeConditionSince},
          {"strict-mode", check_strict_mode},
          {"large-row", check_large_row},
          {.name = "compression", .run = check_compression, .since = {3, 2, 7}},
          {.name = "new-partitions",
           .run = check_new_partitions,
           .since = {3, 1, 0},
           .multi_table_since = starrocks::kRegistersAtFirstLoadSince},
          {"default-timestamp", check_default_timestamp},
          {"read-limit", check_read_limit, Modes::kNeither}};
}

}  // namespace starsink::cli::selftest
