#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "pipeline/state/alike_names.h"
#include "pipeline/state/routed_sources.h"

namespace starsink::pipeline {
namespace {

TEST(MisspellingIndex, FindsEveryMisspelling) {
  std::mt19937 random(1);
  std::vector<std::string> names(200, "d.");
  std::vector<std::pair<std::string_view, size_t>> numbered;
  for (std::string& name : names) {
    for (size_t left = 1 + random() % 5; left > 0; --left) name += "abcB_1"[random() % 6];
    numbered.emplace_back(name, numbered.size());
  }
  const MisspellingIndex index(numbered);
  size_t misspellings = 0;
  for (const std::string& name : names) {
    const std::set<size_t> near = index.near(name);
    for (const auto& [other, number] : numbered) {
      if (!is_misspelling(other, name)) continue;
      ++misspellings;
      ASSERT_TRUE(near.contains(number)) << name << " and " << other;
    }
  }
  EXPECT_GT(misspellings, 5 * names.size());
}

TEST(MisspellingIndex, LeavesOutNamesThatDifferInANumber) {
  const MisspellingIndex index({{"shop.orders_1", 1}, {"shop.orders_2", 2}, {"shop.items_1", 3}});
  EXPECT_THAT(index.near("shop.ordres_1"), testing::ElementsAre(1));
}

TEST(RoutedSources, AgreeWithTheRouter) {
  const std::vector<std::string> databases = {"a", "b", "c", "d"};
  const std::vector<std::string> forms = {"x.<>", "<>", "x.t<>", "x.<>t", "x.<>_<>", "<>.t", "b.<>", "y<>.<>t"};
  std::mt19937 random(1);
  size_t shared = 0;
  for (int round = 0; round < 100; ++round) {
    config::Settings settings;
    settings.sink.database = "x";
    for (const std::string& database : databases) {
      const char* tables = random() % 4 == 0 ? R"(.u\.*)" : R"(.\.*)";
      settings.routes.push_back(
          {.source_table = database + tables, .sink_table = forms[random() % forms.size()], .replace_symbol = "<>"});
    }
    if (round % 5 == 0)
      settings.routes.push_back({.source_table = R"(\.*.\.*)", .sink_table = "z.<>", .replace_symbol = "<>"});
    const config::Router router(settings);
    const RoutedSources sources(settings, router);
    for (const char* table : {"t", "tt", "x"}) {
      for (const TableName& target : router.targets(TableName{"a", table})) {
        const bool expected = std::any_of(databases.begin() + 1, databases.end(), [&](const std::string& database) {
          return std::ranges::count(router.targets(TableName{database, table}), target) > 0;
        });
        ASSERT_EQ(sources.has_others(SourceTable::of("a", table), target), expected) << round << ": " << target.text();
        shared += expected ? 1 : 0;
      }
    }
  }
  EXPECT_GT(shared, 50U);
}

}  // namespace
}  // namespace starsink::pipeline
