#include <fmt/format.h>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

/// Somebody alters the table `t` while the sidecar runs.
class AlteredTarget : public SidecarTest {
 protected:
  void SetUp() override {
    SidecarTest::SetUp();
    if (!IsSkipped()) server_->create_table("t", "id INT NOT NULL, n INT NULL, s VARCHAR(4) NULL", "id");
  }
  static std::string change(std::string_view op, std::string_view row) {
    return fmt::format(R"({{"table":"test.t","op":"{}","row":{}}})"
                       "\n",
                       op, row);
  }
  Rows stored() { return server_->rows("SELECT * FROM t ORDER BY id"); }
};

TEST_F(AlteredTarget, AnAddedColumnKeepsItsValuesAndTakesNewOnes) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":3,"z":2})")), Says(400, "no column 'z'"));
  server_->execute("ALTER TABLE t ADD COLUMN z INT");
  server_->execute("INSERT INTO t VALUES (1, 1, 'a', 41), (2, 2, 'b', 42)");
  EXPECT_THAT(sidecar.post(change("update", R"({"id":1,"n":5,"s":"x"})") + change("update", R"({"id":2,"n":6})")),
              Is(200));
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":3,"z":2})")), Is(200));
  EXPECT_EQ(stored(), (Rows{{"1", "5", "x", "41"}, {"2", "6", "b", "42"}, {"3", "NULL", "NULL", "2"}}));
  EXPECT_EQ(sidecar.terminate(), 0);
}

TEST_F(AlteredTarget, AColumnAddedAheadOfItsSourceKeepsTheTypeThatItWasGiven) {
  pipeline_["schema.change.behavior"] = "exception";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":1})")), Is(200));
  server_->execute("ALTER TABLE t ADD COLUMN z DECIMAL(5,2)");
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":1,"z":2.5})")), Is(200));
  EXPECT_EQ(stored(), (Rows{{"1", "NULL", "NULL", "2.50"}}));
}

TEST_F(AlteredTarget, NoRowIsAcknowledgedWithoutAValueThatNowHasAColumn) {
  pipeline_["schema.change.behavior"] = "ignore";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":1,"z":1})")), Is(200));
  server_->execute("ALTER TABLE t ADD COLUMN z INT");
  const bool acknowledged = sidecar.post(change("upsert", R"({"id":2,"z":2})")).status == 200;
  EXPECT_EQ(server_->rows("SELECT z FROM t WHERE id = 2"), acknowledged ? Rows{{"2"}} : Rows{});
}

TEST_F(AlteredTarget, ARenamedColumnRefusesItsOldNameWithItsValuesIntact) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":1,"s":"a"})")), Is(200));
  server_->execute("ALTER TABLE t RENAME COLUMN s TO z");
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":1,"s":"b"})")), Says(503, "altered from outside"));
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":1,"s":"b"})")), Says(400, "no column 's'"));
  EXPECT_THAT(sidecar.post(change("upsert", R"({"id":2,"z":"c"})")), Is(200));
  EXPECT_EQ(stored(), (Rows{{"1", "NULL", "a"}, {"2", "NULL", "c"}}));
}

}  // namespace
}  // namespace starsink::test
