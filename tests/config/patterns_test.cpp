#include <fmt/format.h>

#include <random>

#include "base/regex.h"
#include "base/text.h"
#include "config/pipeline_text.h"
#include "config/router.h"
#include "config/table_settings.h"

namespace starsink::config {
namespace {

std::vector<std::string> numbered(std::string_view form, int count) {
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) texts.push_back(fmt::format(fmt::runtime(form), i));
  return texts;
}

TEST(ManyPatterns, AListTakesThousandsOfNamesAndExpressions) {
  const TablePattern pattern(join(numbered("shop.customer_orders_{0},crm.customer_notes_{0}_[0-9]+", 2000), ","));
  EXPECT_TRUE(pattern.matches("shop.customer_orders_1999"));
  EXPECT_TRUE(pattern.matches("crm.customer_notes_1999_7"));
  EXPECT_FALSE(pattern.matches("shop.customer_orders_2000"));
  EXPECT_FALSE(pattern.matches("shop.Customer_orders_1"));
}

TEST(ManyPatterns, AnIdIsTriedOnlyOnThoseThatShareItsText) {
  for (const auto& [form, id] : {std::pair("d.n{}", "d.n123"),
                                 {"d.n{}_[0-9]+", "d.n123_4"},
                                 {R"(shard_\d+.n{})", "shard_7.n0"},
                                 {R"((?i)shard_(\.*).n{}_(a|b))", "SHARD_7.N123_A"}}) {
    EXPECT_THAT(PatternIndex(numbered(form, 500)).candidates(id), testing::SizeIs(1)) << form;
  }
}

TEST(ManyPatterns, GroupsAreNumberedThroughTheWholeList) {
  const TablePattern pattern(R"(a.t1,a.(t\d),b.(?<rest>\.*))");
  EXPECT_EQ(pattern.expand("a.t1", "$0/$1/$2"), "a.t1//");
  EXPECT_EQ(pattern.expand("a.t2", "$1/$2/${rest}"), "t2//");
  EXPECT_EQ(pattern.expand("b.x", "$1/$2/${rest}"), "/x/x");
  EXPECT_EQ(TablePattern("a.(x,y)").expand("a.y", "$1"), "y");
}

TEST(ManyPatterns, MatchAsOneRegularExpressionDoes) {
  const std::vector<std::string> signs = {"a",    "a",   "b",   "b", "A",   "é",     ",",    ",",    "|",
                                          "(",    ")",   "?",   "*", "+",   "{0,1}", "[ab]", "[^a]", "[]a]",
                                          "(?i)", "(?:", "\\w", "^", "\\1", "\\x61", "(?!",  "(a)",  "[(]"};
  std::mt19937 random(1);
  const auto text_of_signs = [&](size_t kinds, size_t most) {
    std::string text;
    for (size_t left = 1 + random() % most; left > 0; --left) text += signs[random() % kinds];
    return text;
  };
  int matches = 0;
  for (int round = 0; round < 1500; ++round) {
    const std::string text = text_of_signs(signs.size(), 6);
    std::optional<Regex> whole;
    try {
      whole.emplace(join(pattern_alternatives(text), "|"));
    } catch (const Error&) {
      continue;
    }
    const PatternList list({text});
    for (int i = 0; i < 10; ++i) {
      const std::string id = text_of_signs(6, 3);
      const bool expected = whole->match(id).has_value();
      ASSERT_EQ(!list.matching(id).empty(), expected) << text << " on " << id;
      matches += expected ? 1 : 0;
    }
  }
  EXPECT_GT(matches, 100);
}

TEST(ManyPatterns, RoutesKeepTheirOrder) {
  Settings settings;
  settings.routes = {{R"(\.*)", "x.any"}, {"c.d.t", "x.full"}, {"d.u", "x.other"}, {R"(d.t\d*)", "x.last"}};
  EXPECT_THAT(Router(settings).targets({"d", "t"}, "c"),
              ElementsAre(TableName{"x", "any"}, TableName{"x", "full"}, TableName{"x", "last"}));
}

TEST(ManyPatterns, AnEntryOfTablesTakesALongListInAnyCase) {
  const Config config{.tables = {{.name = join(numbered("shop.customer_orders_{}", 2000), ",")}, {.name = "shop.T"}}};
  const TableEntries entries(config);
  EXPECT_THAT(entries.naming("shop.customer_orders_1999"), ElementsAre(0));
  EXPECT_THAT(entries.naming("SHOP.customer_orders_1999"), IsEmpty());
  EXPECT_THAT(entries.naming("SHOP.customer_orders_1999", true), ElementsAre(0));
  EXPECT_THAT(entries.naming("shop.t"), IsEmpty());
  EXPECT_THAT(entries.naming("shop.t", true), ElementsAre(1));
}

}  // namespace
}  // namespace starsink::config
