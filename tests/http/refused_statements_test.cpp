// A request that gets 400 changes no table, whatever statements it has.

#include <fmt/format.h>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

class RefusedStatements : public SidecarTest {
 protected:
  void SetUp() override {
    SidecarTest::SetUp();
    source_["format"] = "canal-json";
    pipeline_["schema.change.behavior"] = "evolve";
    if (IsSkipped()) return;
    server_->create_table("t", "id INT NOT NULL, b INT, s VARCHAR(9)", "id");
    server_->execute("INSERT INTO t VALUES (1, 1, 'a')");
  }
  static std::string row(std::string_view values, std::string_view table = "t") {
    return fmt::format(R"({{"database":"test","table":"{}","type":"INSERT","pkNames":["id"],"data":[{{{}}}]}})"
                       "\n",
                       table, values);
  }
  static std::string statement(std::string_view sql) {
    return fmt::format(R"({{"database":"test","table":"t","type":"QUERY","isDdl":true,"sql":"{}"}})"
                       "\n",
                       sql);
  }
  Rows stored() { return server_->rows("SELECT * FROM t ORDER BY id"); }
};

TEST_F(RefusedStatements, DoNotRunIfARowAfterThemIsBad) {
  Sidecar sidecar = start();
  const std::string definition = server_->rows("SHOW CREATE TABLE t")[0][1];
  for (const std::string& statements :
       {statement("ALTER TABLE t DROP COLUMN b"), statement("ALTER TABLE t CHANGE b c int"),
        statement("ALTER TABLE t MODIFY b varchar(20)"),
        statement("DROP TABLE t") + statement("CREATE TABLE t (id int PRIMARY KEY)")}) {
    EXPECT_THAT(sidecar.post(statements + row(R"("id":"bad")")), Says(400, "bad")) << statements;
    EXPECT_EQ(server_->rows("SHOW CREATE TABLE t")[0][1], definition) << statements;
    EXPECT_EQ(stored(), (Rows{{"1", "1", "a"}})) << statements;
  }
}

TEST_F(RefusedStatements, RunOnceWhenTheRequestIsMended) {
  Sidecar sidecar = start();
  const std::string start = row(R"("id":"5","b":"5")") + statement("ALTER TABLE t CHANGE b c int, ADD b int");
  EXPECT_THAT(sidecar.post(start + row(R"("id":"6","c":"bad","b":"7")")), Says(400, "line 3"));
  EXPECT_THAT(sidecar.post(start + row(R"("id":"6","c":"6","b":"7")")), Is(200));
  EXPECT_EQ(server_->rows("SELECT c, b FROM t ORDER BY id"), (Rows{{"1", "NULL"}, {"5", "NULL"}, {"6", "7"}}));
}

TEST_F(RefusedStatements, ASwapWaitsForItsRequestToBeMended) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(statement("create table _t_gho like t") + statement("alter table _t_gho change b c int") +
                           row(R"("id":"1","c":"1")", "_t_gho")),
              Is(200));
  const std::string swap = statement("rename table t to _t_del, _t_gho to t");
  EXPECT_THAT(sidecar.post(swap + row(R"("id":"2","c":"bad")")), Says(400, "line 2"));
  EXPECT_EQ(server_->rows("SELECT b FROM t"), (Rows{{"1"}}));
  EXPECT_THAT(sidecar.post(swap + row(R"("id":"2","c":"2")")), Is(200));
  EXPECT_EQ(server_->rows("SELECT c FROM t ORDER BY id"), (Rows{{"1"}, {"2"}}));
}

TEST_F(RefusedStatements, DoNotRunIfOnlyTheServerRefusesARow) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  box().inject("reject-rows,text=poison");
  Sidecar sidecar = start();
  const std::string poison = row(R"("id":"2","s":"poison")");
  for (const std::string& body :
       {statement("ALTER TABLE t DROP COLUMN b") + poison, poison + statement("DROP TABLE t"),
        statement("ALTER TABLE t CHANGE b c int") + row(R"("id":"2","note":"poison")", "orders")}) {
    EXPECT_THAT(sidecar.post(body), Says(400, "the server rejected")) << body;
    EXPECT_EQ(server_->rows("SELECT id, b FROM t"), (Rows{{"1", "1"}})) << body;
  }
  EXPECT_THAT(sidecar.post(statement("ALTER TABLE t DROP COLUMN b") + row(R"("id":"2","s":"good")")), Is(200));
  EXPECT_EQ(stored(), (Rows{{"1", "a"}, {"2", "good"}}));
}

}  // namespace
}  // namespace starsink::test
