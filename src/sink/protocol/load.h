#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "starrocks/client.h"

namespace starsink::sink {

/// If a row has over 1,000,000 bytes, a BE can read the other rows of its body twice. So a row above this size is sent
/// in a body of its own.
inline constexpr size_t kLargeRowBytes = 990'000;

/// The rows of one table in one attempt at a transaction. There is at least one, because a table without rows fails the
/// whole commit.
class Load {
 public:
  /// A load that fails stays kSending. It must be neither resumed nor committed, as the server may hold half a body.
  enum class State { kUnsent, kSending, kSent };

  virtual ~Load() = default;

  /// Returns the next request's body, which is valid until the next call, or an empty body after the last. Throws
  /// kBadData if a row cannot be built.
  virtual transport::Task<starrocks::Body> next_body() = 0;

  std::string table;
  starrocks::Headers headers;
  /// The fingerprint of the columns that the rows were built for. It is nullopt for the progress tables, whose columns
  /// are not checked.
  std::optional<uint64_t> fingerprint;
  State state = State::kUnsent;
  bool altered = false;  ///< Set by ColumnWatch if the table's columns differ from `fingerprint`.
};

/// A load of JSON lines in one body, for the progress tables.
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
