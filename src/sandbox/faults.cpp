#include "sandbox/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

/// In the order of RequestKind.
constexpr std::string_view kKindNames[] = {"any",       "begin",    "route",      "load",   "prepare",
                                           "commit",    "rollback", "load-state", "cancel", "stream-load",
                                           "error-log", "health",   "sql"};

template <typename... Kinds>
constexpr unsigned kind_set(Kinds... kinds) {
  return ((1U << static_cast<int>(kinds)) | ...);
}

constexpr unsigned kEveryKind = ~0U;
constexpr unsigned kHttpKinds = ~kind_set(RequestKind::kSql);
constexpr unsigned kCommitKinds = kind_set(RequestKind::kCommit, RequestKind::kStreamLoad);
constexpr unsigned kWriteKinds = kCommitKinds | kind_set(RequestKind::kPrepare);
constexpr unsigned kOpeningKinds = kind_set(RequestKind::kBegin, RequestKind::kRoute);
constexpr unsigned kStepKinds = kind_set(RequestKind::kLoad, RequestKind::kPrepare, RequestKind::kCommit);

struct EffectFacts {
  std::string_view name;
  Effect effect;
  /// The kinds of request that the effect hits by default. A kFail fault may also name any other kind.
  unsigned kinds;
  bool random = false;  ///< Whether Options::fault_rate may choose it.
  std::string_view message;
  std::string_view status = "INTERNAL_ERROR";
};

constexpr EffectFacts kEffects[] = {
    {"lose-request", Effect::kLoseRequest, kEveryKind, true},
    {"lose-reply", Effect::kLoseReply, kEveryKind, true},
    {"late-request", Effect::kLateRequest, kEveryKind, true},
    {"delay", Effect::kDelay, kEveryKind, true},
    {"hold", Effect::kHold, kEveryKind},
    {"hold-reply", Effect::kHoldReply, kEveryKind},
    {"restart-leader", Effect::kRestartLeader, kEveryKind, true},
    {"http-error", Effect::kHttpError, kHttpKinds, true},
    {"unauthorized", Effect::kUnauthorized, kHttpKinds},
    {"fail", Effect::kFail, kEveryKind, false, "a failure injected in the sandbox"},
    {"too-many-versions", Effect::kFail, kWriteKinds, true,
     "Failed to load data into tablet 10101, because of too many versions, current/limit: 1001/1000"},
    {"running-limit", Effect::kFail, kOpeningKinds | kCommitKinds, true,
     "current running txns on db 10001 is 1000, larger than limit 1000"},
    {"compaction-score", Effect::kFail, kCommitKinds, false,
     "Failed to load data into partition 10100, because of too large compaction score, current/limit: 2001/2000"},
    {"ingestion-slowdown", Effect::kFail, kCommitKinds, false, "the commit timed out due to ingestion slowdown"},
    {"memory-limit", Effect::kFail, kWriteKinds | kStepKinds, true, "Memory of process exceed limit",
     "MEM_LIMIT_EXCEEDED"},
    {"rpc-error", Effect::kFail, kWriteKinds | kStepKinds, true, "call frontend service failed, rpc failed",
     "THRIFT_RPC_ERROR"},
    {"no-backend", Effect::kFail, kOpeningKinds, true, "No backend alive.", "SERVICE_UNAVAILABLE"},
    {"load-timeout", Effect::kFail, kWriteKinds, false, "Load timeout. Increase the timeout and retry", "TIMEOUT"},
    {"no-rows-imported", Effect::kFail, kind_set(RequestKind::kCommit), false, "No rows were imported from upstream"},
    {"txn-not-exists", Effect::kFail, kStepKinds, false, "Transaction with this label not exists", "TXN_NOT_EXISTS"},
    {"label-exists", Effect::kLabelExists, kind_set(RequestKind::kBegin)},
    {"txn-in-processing", Effect::kTxnInProcessing, kStepKinds, true},
    {"wrong-load-bytes", Effect::kWrongLoadBytes, kind_set(RequestKind::kLoad), true},
    {"cut-off-body", Effect::kCutOffBody, kind_set(RequestKind::kLoad), true},
    {"ok-without-load", Effect::kOkWithoutLoad, kind_set(RequestKind::kRoute)},
    {"false-ok", Effect::kFalseOk, kind_set(RequestKind::kCommit), true},
    {"slow-commit", Effect::kSlowCommit, kind_set(RequestKind::kCommit), true},
    {"lock-timeout", Effect::kLockTimeout, kind_set(RequestKind::kCommit), true},
    {"publish-delay", Effect::kPublishDelay, kCommitKinds, true},
    {"publish-timeout", Effect::kPublishTimeout, kCommitKinds, true},
    {"reject-rows", Effect::kRejectRows, kind_set(RequestKind::kLoad, RequestKind::kStreamLoad)},
};

/// Whether the effect can happen on the target's node and kind of transaction. kRejectRows hits rows, never a request.
bool suits(Effect effect, const FaultTarget& target) {
  switch (effect) {
    case Effect::kFalseOk:
    case Effect::kSlowCommit:
      return target.multi_table;
    case Effect::kTxnInProcessing:
      return target.at_backend;
    default:
      return effect != Effect::kRejectRows;
  }
}

bool fault_matches(const Fault& fault, const FaultTarget& target) {
  if ((fault.kinds & kind_set(target.kind)) == 0 || !suits(fault.effect, target)) return false;
  if (target.kind == RequestKind::kSql && target.statement.find(fault.statement) == std::string_view::npos)
    return false;
  return fault.table.empty() || target.touches_table(fault.table);
}

/// Returns the index of the choice whose name is `word`. Throws Error, listing the names, if there is none.
template <typename Choices, typename NameOf = std::identity>
std::size_t index_of_word(std::string_view word, std::string_view what, const Choices& choices, NameOf name_of = {}) {
  const auto found = std::ranges::find(choices, word, name_of);
  if (found != std::end(choices)) return found - std::begin(choices);
  throw Error(fmt::format("unknown {} '{}' in a fault; use one of: {}", what, word, join(choices, ", ", name_of)));
}

int fault_number(std::string_view name, std::string_view text) {
  const auto number = to_integer(text);
  if (!number || *number < 0 || *number > std::numeric_limits<int>::max()) {
    throw Error(fmt::format("a fault's {} must be a whole number, not '{}'", name, text));
  }
  return static_cast<int>(*number);
}

void set_fault_field(Fault& fault, std::string_view setting) {
  constexpr std::string_view kSettings[] = {"times", "skip", "table", "delay", "status", "statement", "text"};
  const auto [name, value] = split_once(setting, "=");
  index_of_word(name, "setting", kSettings);
  if (name == "times") fault.times = value == "always" ? Fault::kAlways : fault_number(name, value);
  if (name == "skip") fault.skip = fault_number(name, value);
  if (name == "delay") fault.delay = std::chrono::milliseconds(fault_number(name, value));
  if (name == "table") fault.table = value;
  if (name == "status") fault.status = value;
  if (name == "statement") fault.statement = value;
}

/// Gives the fault its effect, and that effect's status and message.
void set_effect(Fault& fault, const EffectFacts& facts) {
  fault.effect = facts.effect;
  if (facts.effect != Effect::kFail) return;
  const bool customizable = facts.name == "fail";
  if (!customizable) fault.status = facts.status;
  if (!customizable || fault.text.empty()) fault.text = facts.message;
}

}  // namespace

Fault Fault::parse(std::string_view spec) {
  const auto [settings, text] = split_once(spec, ",text=");
  const auto parts = split(settings, ",");
  const bool has_kind = parts[0].find(':') != std::string_view::npos;
  const auto [kind_name, effect_name] =
      has_kind ? split_once(parts[0], ":") : std::pair(std::string_view("any"), parts[0]);
  const auto kind = static_cast<RequestKind>(index_of_word(kind_name, "kind of request", kKindNames));
  const EffectFacts& facts = kEffects[index_of_word(effect_name, "effect", kEffects, &EffectFacts::name)];
  Fault fault{.kinds = kind == RequestKind::kAny ? facts.kinds & kHttpKinds : kind_set(kind),
              .text = std::string(text)};
  for (std::size_t i = 1; i < parts.size(); ++i) set_fault_field(fault, parts[i]);
  if (facts.effect != Effect::kFail && (facts.kinds & fault.kinds) == 0) {
    throw Error(fmt::format("the fault {} cannot happen to a {} request", facts.name, kind_name));
  }
  if (facts.effect == Effect::kRejectRows && text.empty()) throw Error("the fault reject-rows needs a text");
  // On `sql` without `statement`, the text selects the statements instead of being the message.
  if (kind == RequestKind::kSql && fault.statement.empty()) fault.statement = std::exchange(fault.text, "");
  set_effect(fault, facts);
  return fault;
}

void Faults::add(std::string_view spec) {
  Fault fault = Fault::parse(spec);
  if (fault.times != 0) scripted_.push_back(std::move(fault));
}

std::optional<Fault> Faults::take(const FaultTarget& target, double random_rate) {
  auto fault = take_scripted(target);
  if (!fault) fault = take_random(target, random_rate);
  if (fault) ++injected_;
  return fault;
}

std::optional<Fault> Faults::take_scripted(const FaultTarget& target) {
  for (auto fault = scripted_.begin(); fault != scripted_.end(); ++fault) {
    if (!fault_matches(*fault, target)) continue;
    if (fault->skip > 0) {
      --fault->skip;
      continue;
    }
    Fault taken = *fault;
    if (fault->times != Fault::kAlways && --fault->times == 0) scripted_.erase(fault);
    return taken;
  }
  return std::nullopt;
}

std::optional<Fault> Faults::take_random(const FaultTarget& target, double rate) {
  constexpr int kResolution = 1'000'000;
  constexpr int kLongestDelayMs = 50;
  if (rate <= 0 || target.kind > RequestKind::kStreamLoad || random_below(kResolution) >= rate * kResolution) {
    return std::nullopt;
  }
  std::vector<Fault> possible;
  for (const auto& facts : kEffects) {
    Fault fault{.kinds = facts.kinds};
    set_effect(fault, facts);
    if (facts.random && fault_matches(fault, target)) possible.push_back(fault);
  }
  Fault chosen = possible[random_below(static_cast<int>(possible.size()))];
  chosen.delay = std::chrono::milliseconds(1 + random_below(kLongestDelayMs));
  return chosen;
}

std::vector<std::string> Faults::rejected_texts(const std::string& table) const {
  std::vector<std::string> texts;
  for (const auto& fault : scripted_) {
    if (fault.effect == Effect::kRejectRows && (fault.table.empty() || fault.table == table))
      texts.push_back(fault.text);
  }
  return texts;
}

}  // namespace starsink::sandbox
