#include <gtest/gtest.h>

#include <array>
#include <string>

#include "formats/shapes.h"

namespace starsink::formats {
namespace {

uint64_t cached_shape_id(ShapeCache& cache, const std::string& table, int variant) {
  const std::string column = "c" + std::to_string(variant);
  const std::array<std::string_view, 2> parts{table, column};
  const auto describe = [&](Shape& made) {
    made.table = SourceTable::parse(table);
    made.columns = {{.name = column}};
  };
  return cache.find({parts}, describe).id;
}

TEST(ShapeCache, KeepsEachTablesFirstShapesAndDropsExtraOnes) {
  ShapeCache cache(10'000);
  const uint64_t first = cached_shape_id(cache, "d.t", 0);
  for (int table = 0; table < 100; ++table) {
    for (int variant = 0; variant < 4; ++variant) cached_shape_id(cache, "d.t" + std::to_string(table), variant);
  }
  EXPECT_FALSE(cache.evict_if_full());

  for (int variant = 1; variant < 20; ++variant) cached_shape_id(cache, "d.t", variant);
  const uint64_t extra = cached_shape_id(cache, "d.t", 19);
  EXPECT_TRUE(cache.evict_if_full());
  EXPECT_EQ(cached_shape_id(cache, "d.t", 0), first);
  EXPECT_NE(cached_shape_id(cache, "d.t", 19), extra);
}

TEST(ShapeCache, SharesTheBudgetWithTheOthersThatHaveExtraShapes) {
  ShapeCache cache(100'000);
  for (int variant = 0; variant < 54; ++variant) cached_shape_id(cache, "d.t", variant);
  const auto with_other = [&](int variants) {
    ShapeCache other(100'000);
    for (int variant = 0; variant < variants; ++variant) cached_shape_id(other, "d.t", variant);
    return cache.evict_if_full();
  };
  EXPECT_FALSE(with_other(4));
  EXPECT_TRUE(with_other(5));
}

}  // namespace
}  // namespace starsink::formats
