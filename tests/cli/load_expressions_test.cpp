#include <fmt/format.h>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

class LoadExpressions : public CliTest {};

TEST_F(LoadExpressions, OneReadsACsvColumn) {
  server.execute(
      "CREATE TABLE visits (page INT, visitors BITMAP BITMAP_UNION) AGGREGATE KEY (page) DISTRIBUTED BY HASH (page) "
      "PROPERTIES ('replication_num' = '1')");
  source = {{"type", "file"}, {"format", "csv"}, {"path", "in.csv"}, {"table", "public.visits"}};
  tables = fmt::format("tables:\n  - name: {}.visits\n    load-expressions:\n      visitors: to_bitmap(uid)\n",
                       server.database());
  dir.write("in.csv", "page,uid\n1,7\n1,18446744073709551615\n2,7\n");
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT page, bitmap_to_string(visitors) FROM visits ORDER BY page"),
            (Rows{{"1", "7,18446744073709551615"}, {"2", "7"}}));

  dir.write("in.csv", "page,uid,visitors\n3,,7\n");
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("computed by a load expression")));
}

}  // namespace
}  // namespace starsink::test
