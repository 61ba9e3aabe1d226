#include "cli/bench/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

namespace starsink::bench {
namespace {

// A key is 12 digits for the lap, then 4 for the row.
constexpr std::string_view kBeforeKey = R"({"id":)";
constexpr uint64_t kFirstLap = 100'000'000'000;
constexpr uint64_t kLapsPerStream = 100'000'000;

std::string generated_row(size_t index, size_t size, std::mt19937& random) {
  static constexpr std::array kStatuses{"new", "paid", "packed", "shipped", "returned"};
  static constexpr std::array kWords{"leave", "at",   "the",    "front", "door",    "gift",    "wrap", "call",
                                     "first", "ring", "twice",  "blue",  "fragile", "express", "back", "gate",
                                     "after", "noon", "parcel", "size",  "large",   "invoice", "with", "office"};
  std::array<uint64_t, 10> dice{};
  for (auto& die : dice) die = random();
  std::string row =
      fmt::format(R"({}{}{:04},"customer_id":{},"quantity":{},"amount":{}.{:02},"status":"{}",)"
                  R"("created_at":"2025-03-{:02} {:02}:{:02}:{:02}","note":")",
                  kBeforeKey, kFirstLap, index, dice[0] % 5'000'000, 1 + dice[1] % 20, dice[2] % 2000, dice[3] % 100,
                  kStatuses[dice[4] % kStatuses.size()], 1 + dice[5] % 28, dice[6] % 24, dice[7] % 60, dice[8] % 60);
  const size_t note_end = size - 2 - 10 + dice[9] % 21;
  const size_t note_start = row.size();
  row += fmt::format("{:08x}", random());
  while (row.size() < note_end) row.append(" ").append(kWords[random() % kWords.size()]);
  row.resize(std::max(note_start, note_end));
  return row + "\"}";
}

}  // namespace

TableSchema table_schema(TableName name, bool keyed) {
  const auto column = [](const char* column_name, const char* type) {
    return Column{.name = column_name, .type = ColumnType::parse(type)};
  };
  TableSchema schema{.name = std::move(name),
                     .model = keyed ? TableModel::kPrimaryKey : TableModel::kDuplicateKey,
                     .columns = {column("id", "BIGINT"), column("customer_id", "INT"), column("quantity", "INT"),
                                 column("amount", "DECIMAL(12,2)"), column("status", "VARCHAR(64)"),
                                 column("created_at", "DATETIME"), column("note", "VARCHAR(65533)")}};
  schema.columns[0].nullable = false;
  schema.columns[0].key = keyed;
  return schema;
}

Rows::Rows(size_t size, size_t stream) : starts_{0}, lap_(kFirstLap + stream * kLapsPerStream) {
  std::mt19937 random(stream);
  for (size_t index = 0; index < kPerLap; ++index) {
    text_ += generated_row(index, size, random);
    starts_.push_back(text_.size());
  }
}

void Rows::start_lap() {
  const std::string digits = std::to_string(lap_++);
  for (size_t index = 0; index < kPerLap; ++index) digits.copy(&text_[starts_[index] + kBeforeKey.size()], 12);
  index_ = 0;
}

}  // namespace starsink::bench
