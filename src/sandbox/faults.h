#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/sandbox.h"

namespace starsink::sandbox {

/// What a fault does. docs/sandbox.md describes each effect, under the name that kEffects in faults.cpp gives it.
enum class Effect : std::uint8_t {
  // These do not depend on what the request asks for.
  kLoseRequest,
  kLoseReply,
  kLateRequest,
  kDelay,
  kHold,
  kHoldReply,
  kRestartLeader,
  kHttpError,
  kUnauthorized,
  kFail,  ///< Also stands for the effects that fail with one of the server's error messages.

  // Each of these belongs to particular kinds of request.
  kLabelExists,
  kTxnInProcessing,
  kWrongLoadBytes,
  kCutOffBody,
  kOkWithoutLoad,
  kFalseOk,
  kSlowCommit,
  kLockTimeout,
  kPublishDelay,
  kPublishTimeout,
  kRejectRows,
};

/// A parsed fault text. docs/sandbox.md describes the settings.
struct Fault {
  static constexpr int kAlways = -1;

  unsigned kinds = 0;  ///< The kinds of request that it hits, with one bit for each RequestKind.
  Effect effect = Effect::kLoseRequest;
  int times = 1;  ///< How many more requests it hits, or kAlways.
  int skip = 0;
  std::string table;
  std::string text;  ///< The message of kFail, or what kRejectRows looks for.
  std::string status = "INTERNAL_ERROR";
  std::chrono::milliseconds delay{200};
  std::string statement;

  /// Throws Error for an unknown word, and for an effect that cannot happen to that kind of request.
  static Fault parse(std::string_view spec);
};

/// The facts about a request that decide whether a fault matches it.
struct FaultTarget {
  RequestKind kind = RequestKind::kAny;
  bool multi_table = false;
  bool at_backend = false;
  std::string_view statement;
  std::function<bool(const std::string&)> touches_table;
};

/// Decides which fault, scripted or random, each request gets.
class Faults {
 public:
  explicit Faults(std::uint64_t seed) : random_(seed) {}

  /// Throws as Fault::parse does.
  void add(std::string_view spec);
  void clear() { scripted_.clear(); }
  /// Returns the fault for this request, if any, and counts it as used.
  std::optional<Fault> take(const FaultTarget& target, double random_rate);
  /// Returns the `text` of each kRejectRows fault that applies to this table.
  std::vector<std::string> rejected_texts(const std::string& table) const;
  std::uint64_t injected() const { return injected_; }
  /// Returns a seeded random number from 0 to `limit` - 1.
  int random_below(int limit) { return static_cast<int>(random_() % limit); }

 private:
  std::optional<Fault> take_scripted(const FaultTarget& target);
  std::optional<Fault> take_random(const FaultTarget& target, double rate);

  std::vector<Fault> scripted_;
  std::mt19937_64 random_;
  std::uint64_t injected_ = 0;
};

}  // namespace starsink::sandbox
