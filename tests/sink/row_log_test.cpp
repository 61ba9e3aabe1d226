#include "sink/buffer/row_log.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <string>
#include <vector>

namespace starsink::test {
namespace {

/// Writes and reads a log on one thread. A text is known by the letter that fills it.
class LogRig {
 public:
  LogRig(size_t limit, size_t tables) : log_(limit, [] {}), extents_(tables), ends_(tables) {}

  /// Reserves more than it publishes, as a writer does that drops columns.
  void write(size_t table, size_t size, size_t spare) {
    const char letter = static_cast<char>('a' + rows % 26);
    std::fill_n(log_.reserve(extents_[table], size + spare), size + spare, letter);
    const sink::Entry entry{.place = rows++, .layout = static_cast<uint32_t>(table)};
    log_.publish(extents_[table], entry, size);
    unread_.emplace_back(size, letter);
    if (log_.used() > log_.limit() / 2) check();
  }

  /// As for a row that is refused.
  void reserve_only(size_t table, size_t size) { std::fill_n(log_.reserve(extents_[table], size), size, '!'); }

  void check() {
    for (const auto& [block, from, to] : log_.read()) {
      for (size_t index = from; index < to; ++index, unread_.pop_front()) {
        const sink::Entry& entry = block->entry(index);
        ASSERT_EQ(entry.place, rows - unread_.size());
        ASSERT_EQ(entry.text(), unread_.front());
        rows_side_by_side += ends_[entry.layout] == entry.text().data() ? 1 : 0;
        ends_[entry.layout] = entry.text().data() + entry.text_size;
      }
    }
    ASSERT_TRUE(unread_.empty());
  }

  size_t rows = 0;
  size_t rows_side_by_side = 0;

 private:
  sink::RowLog log_;
  std::vector<sink::Extent> extents_;
  std::vector<const char*> ends_;
  std::deque<std::string> unread_;
};

TEST(RowLog, EveryTextComesBackWholeAndInOrder) {
  std::mt19937 random(1);
  for (const size_t limit : {size_t{1} << 17, size_t{1} << 20, size_t{1} << 25}) {
    for (const size_t tables : {1, 5, 60}) {
      LogRig rig(limit, tables);
      for (int row = 0; row < 40'000; ++row) {
        const size_t table = random() % (1 + random() % tables);
        const size_t size = random() % (row % 500 == 0 ? 20'000 : row % 2 == 0 ? 30 : 400);
        if (row % 50 == 1) rig.reserve_only(table, size);
        rig.write(table, size, row % 7 == 0 ? random() % 40 : 0);
      }
      rig.check();
    }
  }
}

TEST(RowLog, ABusyTablesRowsLieSideBySide) {
  LogRig rig(size_t{1} << 24, 8);
  for (size_t row = 0; row < 60'000; ++row) rig.write(row % 8, 200, 0);
  rig.check();
  EXPECT_GT(rig.rows_side_by_side, rig.rows * 3 / 4);
}

}  // namespace
}  // namespace starsink::test
