#include "sandbox/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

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
  /// The kinds of request that the effect hits by default. If it has a message, a fault may also name any other kind.
  unsigned kinds;
  bool random = false;  ///< Whether Options::fault_rate may choose it.
  std::string_view message;
  std::string_view status = "INTERNAL_ERROR";
};

/// In the order of Effect.
constexpr EffectFacts kEffects[] = {
    {"lose-request", kEveryKind, true},
    {"lose-reply", kEveryKind, true},
    {"late-request", kEveryKind, true},
    {"delay", kEveryKind, true},
    {"hold", kEveryKind},
    {"hold-reply", kEveryKind},
    {"restart-leader", kEveryKind, true},
    {"http-error", kHttpKinds, true},
    {"unauthorized", kHttpKinds},
    {"fail", kEveryKind, false, "a failure injected in the sandbox"},
    {"too-many-versions", kWriteKinds, true,
     "Failed to load data into tablet 10101, because of too many versions, current/limit: 1001/1000"},
    {"running-limit", kOpeningKinds | kCommitKinds, true,
     "current running txns on db 10001 is 1000, larger than limit 1000"},
    {"compaction-score", kCommitKinds, false,
     "Failed to load data into partition 10100, because of too large compaction score, current/limit: 2001/2000"},
    {"ingestion-slowdown", kCommitKinds, false, "the commit timed out due to ingestion slowdown"},
    {"memory-limit", kWriteKinds | kStepKinds, true, "Memory of process exceed limit", "MEM_LIMIT_EXCEEDED"},
    {"rpc-error", kWriteKinds | kStepKinds, true, "call frontend service failed, rpc failed", "THRIFT_RPC_ERROR"},
    {"no-backend", kOpeningKinds, true, "No backend alive.", "SERVICE_UNAVAILABLE"},
    {"load-timeout", kWriteKinds, false, "Load timeout. Increase the timeout and retry", "TIMEOUT"},
    {"no-rows-imported", kind_set(RequestKind::kCommit), false, "No rows were imported from upstream"},
    {"txn-not-exists", kStepKinds, false, "Transaction with this label not exists", "TXN_NOT_EXISTS"},
    {"label-exists", kind_set(RequestKind::kBegin)},
    {"txn-in-processing", kStepKinds, true},
    {"wrong-load-bytes", kind_set(RequestKind::kLoad), true},
    {"cut-off-body", kind_set(RequestKind::kLoad), true},
    {"ok-without-load", kind_set(RequestKind::kRoute)},
    {"false-ok", kind_set(RequestKind::kCommit), true},
    {"slow-commit", kind_set(RequestKind::kCommit), true},
    {"lock-timeout", kind_set(RequestKind::kCommit), true},
    {"publish-delay", kCommitKinds, true},
    {"publish-timeout", kCommitKinds, true},
    {"reject-rows", kind_set(RequestKind::kLoad, RequestKind::kStreamLoad)},
};
static_assert(std::size(kEffects) == static_cast<std::size_t>(Effect::kRejectRows) + 1);

const EffectFacts& facts_of(Effect effect) { return kEffects[static_cast<int>(effect)]; }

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
  const unsigned kinds = fault.on == RequestKind::kAny ? facts_of(fault.effect).kinds & kHttpKinds : kind_set(fault.on);
  if ((kinds & kind_set(target.kind)) == 0 || !suits(fault.effect, target)) return false;
  const std::string& wanted = fault.statement.empty() ? fault.text : fault.statement;
  if (target.kind == RequestKind::kSql && target.statement.find(wanted) == std::string_view::npos) return false;
  return fault.table.empty() || target.touches_table(fault.table);
}

std::size_t index_of_word(std::string_view word, const std::vector<std::string>& words, std::string_view what) {
  const auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end())
    throw Error(fmt::format("unknown {} '{}' in a fault; use one of: {}", what, word, join(words, ", ")));
  return found - words.begin();
}

int fault_number(std::string_view name, std::string_view text) {
  const auto number = to_integer(text);
  if (!number || *number < 0 || *number > std::numeric_limits<int>::max()) {
    throw Error(fmt::format("a fault's {} must be a whole number, not '{}'", name, text));
  }
  return static_cast<int>(*number);
}

void set_fault_field(Fault& fault, std::string_view setting) {
  const auto name = setting.substr(0, setting.find('='));
  const auto value = setting.substr(std::min(name.size() + 1, setting.size()));
  index_of_word(name, {"times", "skip", "table", "delay", "status", "statement", "text"}, "setting");
  if (name == "times") fault.times = value == "always" ? Fault::kAlways : fault_number(name, value);
  if (name == "skip") fault.skip = fault_number(name, value);
  if (name == "delay") fault.delay = std::chrono::milliseconds(fault_number(name, value));
  if (name == "table") fault.table = value;
  if (name == "status") fault.status = value;
  if (name == "statement") fault.statement = value;
}

void check_fault(const Fault& fault) {
  const EffectFacts& facts = facts_of(fault.effect);
  if (fault.on != RequestKind::kAny && facts.message.empty() && (facts.kinds & kind_set(fault.on)) == 0) {
    throw Error(
        fmt::format("the fault {} cannot happen to a {} request", facts.name, kKindNames[static_cast<int>(fault.on)]));
  }
  if (fault.effect == Effect::kRejectRows && fault.text.empty()) throw Error("the fault reject-rows needs a text");
}

}  // namespace

Fault Fault::parse(std::string_view spec) {
  constexpr std::string_view kTextSetting = ",text=";
  Fault fault;
  if (const auto text = spec.find(kTextSetting); text != std::string_view::npos) {
    fault.text = spec.substr(text + kTextSetting.size());
    spec = spec.substr(0, text);
  }
  const auto parts = split(spec, ",");
  std::string_view effect = parts[0];
  if (const auto colon = effect.find(':'); colon != std::string_view::npos) {
    const std::vector<std::string> kinds(std::begin(kKindNames), std::end(kKindNames));
    fault.on = static_cast<RequestKind>(index_of_word(effect.substr(0, colon), kinds, "kind of request"));
    effect.remove_prefix(colon + 1);
  }
  std::vector<std::string> effects;
  for (const auto& facts : kEffects) effects.emplace_back(facts.name);
  fault.effect = static_cast<Effect>(index_of_word(effect, effects, "effect"));
  for (std::size_t i = 1; i < parts.size(); ++i) set_fault_field(fault, parts[i]);
  check_fault(fault);
  return fault;
}

void Faults::add(std::string_view spec) {
  Fault fault = Fault::parse(spec);
  if (fault.times != 0) scripted_.push_back(std::move(fault));
}

std::optional<Fault> Faults::take(const FaultTarget& target, double random_rate) {
  auto fault = take_scripted(target);
  if (!fault) fault = take_random(target, random_rate);
  if (!fault) return std::nullopt;
  ++injected_;
  const EffectFacts& facts = facts_of(fault->effect);
  if (facts.message.empty()) return fault;
  if (fault->effect != Effect::kFail) fault->status = facts.status;
  const bool text_picks = target.kind == RequestKind::kSql && fault->statement.empty();
  if (fault->effect != Effect::kFail || fault->text.empty() || text_picks) fault->text = facts.message;
  fault->effect = Effect::kFail;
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
    const Fault fault{.effect = static_cast<Effect>(&facts - kEffects)};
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
