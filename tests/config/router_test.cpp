#include "config/router.h"

#include "config/pipeline_text.h"
#include "config/table_settings.h"

namespace starsink::config {
namespace {

std::vector<std::string> texts(const std::vector<TableName>& names) {
  std::vector<std::string> result;
  for (const auto& name : names) result.push_back(name.text());
  return result;
}

std::vector<std::string> routed(std::vector<Route> routes, std::string_view id, RouteMode mode = RouteMode::kAllMatch) {
  return texts(Router({.routes = std::move(routes), .pipeline = {.route_mode = mode}}).targets(id));
}

TEST(TablePattern, SwapsTheMeaningsOfDots) {
  EXPECT_TRUE(TablePattern(R"(shop.\.*)").matches("shop.orders"));
  EXPECT_FALSE(TablePattern(R"(shop.\.*)").matches("shop2.orders"));
  EXPECT_FALSE(TablePattern(R"(shop.\.*)").matches("Shop.orders"));
  EXPECT_FALSE(TablePattern("shop.*").matches("shop.orders"));
  EXPECT_TRUE(TablePattern(R"(shop\.*)").matches("shop2.t"));
  EXPECT_TRUE(TablePattern(R"(a.\.)").matches("a.表"));
}

TEST(TablePattern, MatchesAnyWholeAlternative) {
  const TablePattern pattern("db.t, db.t2 ,db.s[0-9]{1,2}");
  EXPECT_TRUE(pattern.matches("db.t") && pattern.matches("db.t2") && pattern.matches("db.s12"));
  EXPECT_FALSE(pattern.matches("db.t3") || pattern.matches("xdb.t2") || pattern.matches("db.t\n"));
  EXPECT_THAT([] { TablePattern("db.(t"); }, ThrowsMessage<Error>(HasSubstr("is not a table pattern")));
}

TEST(Router, BuildsTargets) {
  EXPECT_THAT(routed({}, "ns.db.t"), ElementsAre("db.t"));
  EXPECT_THAT(routed({{R"(public.\.*)", "bank.<>_<>", "<>"}}, "public.a"), ElementsAre("bank.a_a"));
  EXPECT_THAT(routed({{R"(db_(\d+).(\.*))", "all.$2_$10"}}, "db_7.t"), ElementsAre("all.t_70"));
  EXPECT_THAT(routed({{R"((db).\.*)", "x.$1<>", "<>"}}, "db.t"), ElementsAre("x.$1t"));
  EXPECT_THAT(routed({{"orders", "shop.<>", "<>"}}, "orders"), ElementsAre("shop.orders"));
}

TEST(Router, ExpandsTheWholeMatchOnce) {
  EXPECT_THAT(routed({{"db.t, db.t2", "x.y"}}, "db.t2"), ElementsAre("x.y"));
  EXPECT_THAT(routed({{R"(\.*)", "x.y"}}, "db.t"), ElementsAre("x.y"));
}

TEST(Router, FollowsTheRouteMode) {
  const std::vector<Route> routes = {{"a.t", "x.one"}, {R"(a.\.*)", "x.two"}, {"a.t", "x.one"}};
  EXPECT_THAT(routed(routes, "a.t"), ElementsAre("x.one", "x.two"));
  EXPECT_THAT(routed(routes, "a.t", RouteMode::kFirstMatch), ElementsAre("x.one"));
}

TEST(Router, KeepsDotsInAKnownTableName) {
  const Router router({.routes = {{R"(a.\.*)", "x.<>", "<>"}}});
  EXPECT_THAT(router.targets(TableName{"a", "v1.2"}), ElementsAre(TableName{"x", "v1.2"}));
}

TEST(Router, NeedsADatabase) {
  EXPECT_THAT([] { routed({}, "orders"); }, ThrowsMessage<Error>(HasSubstr("sink.database")));
  EXPECT_THAT(texts(Router({.sink = {.database = "shop"}}).targets("orders")), ElementsAre("shop.orders"));
}

TEST(Router, SelectsTables) {
  const Router router(settings_of(with_source("  type: file\n  tables: [a.\\.*, b.t]\n  tables.exclude: a.tmp\\.*")));
  EXPECT_TRUE(router.selects("a.t") && router.selects("b.t"));
  EXPECT_FALSE(router.selects("a.tmp1") || router.selects("b.u"));
  EXPECT_THAT(router.targets("b.u"), IsEmpty());
}

TEST(Routes, AreCheckedOnLoading) {
  const auto problems = [](const std::string& rule) { return problems_of(with_sink("route:\n  - " + rule)); };
  EXPECT_THAT(problems("source-table: a.b"), one_problem(6, "route 1", "sink-table"));
  EXPECT_THAT(problems("{source-table: a.(b, sink-table: c.d}"), one_problem(6, "not a table pattern"));
  EXPECT_THAT(problems("{source-table: a.b, sink-table: c.$1}"), one_problem(6, "no such group"));
  EXPECT_THAT(problems("{source-table: a.b, sink-table: c.<>}"), one_problem(6, "replace-symbol"));
  EXPECT_THAT(problems("{source-table: a.b, sink-tabel: c.d}"), one_problem(6, "'sink-table'?"));
  EXPECT_THAT(settings_of(with_sink("route: {source-table: a.*, sink-table: c.d}")).notices,
              ElementsAre(HasSubstr("route 1 matches no table")));
}

TEST(Database, ASecondIsAProblemOnlyInMultiTableMode) {
  const std::string routes =
      "route:\n  - {source-table: a.x, sink-table: shop.x}\n  - {source-table: a.y, sink-table: crm.y}";
  EXPECT_EQ(settings_of(with_sink(routes)).sink.database, "");
  EXPECT_THAT(problems_of(with_sink("  sink.transaction.multi-table.enabled: true\n" + routes)),
              one_problem(8, "'shop'", "'crm'", route_between("crm", "shop")));
}

TEST(Database, TheSuggestedRouteFixesIt) {
  const std::string file =
      "sink: {sink.transaction.multi-table.enabled: true}\nsource:\n  type: file\n  tables: shop.\\.*, crm.\\.*\n";
  EXPECT_THAT(problems_of(file), one_problem(4, route_between("crm", "shop")));
  const Settings fixed = settings_of(file + route_between("crm", "shop"));
  EXPECT_EQ(fixed.sink.database, "shop");
  EXPECT_THAT(texts(Router(fixed).targets("crm.users")), ElementsAre("shop.users"));
}

TEST(Database, ComesFromTheJdbcUrlLast) {
  const std::string url = "  jdbc-url: jdbc:mysql://a:1,b:2/fromurl?x=/y\n";
  EXPECT_EQ(settings_of(with_sink(url)).sink.database, "fromurl");
  EXPECT_EQ(settings_of(with_sink(url + "  database-name: named")).sink.database, "named");
  EXPECT_EQ(settings_of(with_sink(url + "source.table: shop.orders")).sink.database, "shop");
}

TEST(Database, WholeTableNamesAreDeclared) {
  const Settings settings = settings_of(with_sink(R"(source.tables: a.x, a.y
route: [{source-table: a.x, sink-table: b.z}, {source-table: 'c.(\.*)', sink-table: b.$1}]
tables: [{name: b.z}, {name: b.w}, {name: 'b.\.*'}])"));
  EXPECT_THAT(texts(declared_tables(settings)), ElementsAre("b.z", "a.y", "b.w"));
}

TEST(TableSettings, EachComesFromTheFirstEntryThatHasIt) {
  const Settings settings = settings_of(with_sink(R"(tables:
  - name: a.t
    partial-update: false
    source-types: {Born: epoch-days}
  - name: a.\.*
    partial-update: true
    exclude-columns: ssn; Card
    primary-key: id, tenant
    source-types: {born: epoch-millis, price: decimal-base64(4)}
)"));
  const TableSettings table = TableEntries(settings.sink).settings_of({"a", "t"});
  EXPECT_EQ(table.partial_update, false);
  EXPECT_FALSE(takes_column(table, "CARD"));
  EXPECT_TRUE(takes_column(table, "name"));
  EXPECT_EQ(TableEntries(settings.sink).settings_of({"a", "u"}).partial_update, true);
  EXPECT_EQ(TableEntries(settings.sink).settings_of({"b", "t"}).partial_update, std::nullopt);

  const PipelineTableSettings own = TableEntries(settings.sink).pipeline_settings_of(settings, {"a", "t"});
  EXPECT_THAT(own.primary_key, ElementsAre("id", "tenant"));
  EXPECT_THAT(own.source_types, ElementsAre(Pair("born", "epoch-days"), Pair("price", "decimal-base64(4)")));
}

TEST(TableSettings, AnExactNameMatchesItself) {
  const Config config{.tables = {{.name = "a.b(", .order_by = {"x"}}, {.name = "a.c$+", .order_by = {"y"}}}};
  EXPECT_THAT(TableEntries(config).settings_of({"a", "b("}).order_by, ElementsAre("x"));
  EXPECT_THAT(TableEntries(config).settings_of({"a", "c$+"}).order_by, ElementsAre("y"));
}

TEST(TableSettings, ExclusionBeatsInclusion) {
  const TableSettings table{.include_columns = {"a", "b"}, .exclude_columns = {"b"}};
  EXPECT_TRUE(takes_column(table, "A"));
  EXPECT_FALSE(takes_column(table, "b") || takes_column(table, "c"));
}

TEST(TableSettings, AreCheckedOnLoading) {
  EXPECT_THAT(problems_of(with_sink("tables: [{name: orders}]")), one_problem(5, "database.orders"));
  EXPECT_THAT(problems_of(with_sink("tables: [a.b]")), one_problem(5, "- name: "));
  EXPECT_THAT(problems_of(with_sink("tables: [{name: a.b, merge-condition: v}]")), one_problem(5, "deletes: ignore"));
  EXPECT_THAT(problems_of(with_sink("tables: [{name: a.b, merge-condition: v, deletes: ignore}]")), IsEmpty());
}

}  // namespace
}  // namespace starsink::config
