#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "starrocks/client.h"

namespace starsink::sink {

/// A BE can read other rows of a body twice if one is over 1,000,000 bytes, so a row past this goes in a body alone.
inline constexpr size_t kLargeRowBytes = 990'000;

/// One table's part in one attempt at a transaction. It has at least one row, as an empty table fails the whole commit.
class Load {
 public:
  /// A load that fails stays kSending. It must be neither resumed nor committed, as the server may hold half a body.
  enum class State { kUnsent, kSending, kSent };

  virtual ~Load() = default;

  /// The next request's body, valid until the next call; empty after the last. Throws kBadData on a row that it cannot
  /// make.
  virtual transport::Task<starrocks::Body> next_body() = 0;

  std::string table;
  starrocks::Headers headers;
  /// Of the columns that the rows were laid out for; nullopt for the sink's own tables, which are not watched.
  std::optional<uint64_t> fingerprint;
  State state = State::kUnsent;
  bool altered = false;  ///< The table has been found to have other columns.
};

/// The sink's own rows, as JSON lines.
class TextLoad final : public Load {
 public:
  TextLoad(std::string table_name, std::string rows) : rows_(std::move(rows)) {
    table = std::move(table_name);
    headers = {"format: json", "ignore_json_size: true", "strict_mode: true"};
  }
  TextLoad(const TextLoad&) = delete;

  [[nodiscard]] starrocks::Body body() const { return {&view_, 1}; }
  transport::Task<starrocks::Body> next_body() override {
    co_return std::exchange(sent_, true) ? starrocks::Body() : body();
  }

 private:
  std::string rows_;
  std::string_view view_ = rows_;
  bool sent_ = false;
};

}  // namespace starsink::sink
