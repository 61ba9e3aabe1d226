#pragma once

#include <gtest/gtest.h>

#include <string>

#include "support/temp_dir.h"
#include "support/test_server.h"

namespace starsink::test {

/// A sandbox with the empty database `shop`, which the manual's examples write to.
class ShopTest : public testing::Test {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    server_.execute("CREATE DATABASE shop");
  }

  void create_orders_and_items(const std::string& database) {
    server_.execute("CREATE TABLE " + database + ".orders (id INT NOT NULL, total DOUBLE) PRIMARY KEY (id)");
    server_.execute("CREATE TABLE " + database + ".items (id INT NOT NULL, order_id INT) PRIMARY KEY (id)");
  }

  /// Both write pipeline.yaml, and return its path.
  std::string multi_table_pipeline() const {
    return files_.write("pipeline.yaml", server_.sink_yaml({{"sink.transaction.multi-table.enabled", "true"}}));
  }
  std::string exactly_once_pipeline() const {
    const std::string sink = server_.sink_yaml({{"sink.transaction.multi-table.enabled", "true"},
                                                {"sink.semantic", "exactly-once"},
                                                {"sink.database", "shop"}});
    return files_.write("pipeline.yaml", sink + "pipeline: {name: job, parallelism: 2}\n");
  }

  TestServer server_;
  TempDir files_;
};

}  // namespace starsink::test
