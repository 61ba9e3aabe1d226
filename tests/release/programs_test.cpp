// Runs the whole programs that came with release 1.0.0, built against the current library.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "release/shop.h"
#include "support/process.h"

namespace starsink::test {
namespace {

using Release100Programs = ShopTest;

TEST_F(Release100Programs, TheFirstProgramCommitsTwoTablesTogether) {
  create_orders_and_items("shop");
  const Finished run = run_process({STARSINK_FROZEN_PROGRAMS "/first_program_1_0_0", multi_table_pipeline()});
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_EQ(server_.rows("SELECT * FROM shop.orders"), (Rows{{"1", "9.5"}}));
  EXPECT_EQ(server_.rows("SELECT * FROM shop.items"), (Rows{{"7", "1"}}));
  EXPECT_EQ(server_.sandbox().stats().labels_committed, 1U);
  EXPECT_EQ(run_process({STARSINK_FROZEN_PROGRAMS "/first_program_1_0_0"}).exit_code, 64);
}

TEST_F(Release100Programs, TheResumableJobStoresEachReadingOnce) {
  server_.execute("CREATE TABLE shop.readings (shard INT, n INT) DUPLICATE KEY (shard) DISTRIBUTED BY HASH (shard)");
  for (const char* readings : {"10", "25"}) {
    const Finished run =
        run_process({STARSINK_FROZEN_PROGRAMS "/resumable_job_1_0_0", exactly_once_pipeline(), readings});
    EXPECT_EQ(run.exit_code, 0) << run.err;
  }
  EXPECT_EQ(server_.rows("SELECT COUNT(*), COUNT(DISTINCT shard * 100 + n) FROM shop.readings"),
            (Rows{{"100", "100"}}));
}

TEST_F(Release100Programs, TheUsersOwnTestPasses) {
  const Finished run = run_process({STARSINK_FROZEN_PROGRAMS "/own_code_test_1_0_0", "--gtest_filter=*"});
  EXPECT_EQ(run.exit_code, 0) << run.out;
  EXPECT_THAT(run.out, testing::HasSubstr("[  PASSED  ] 1 test."));
}

TEST_F(Release100Programs, TheConsumerWorks) {
  const Finished run = run_process({STARSINK_FROZEN_PROGRAMS "/consumer_1_0_0"});
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_EQ(run.out, "The consumer works.\n");
}

}  // namespace
}  // namespace starsink::test
