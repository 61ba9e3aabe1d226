#include "pipeline/state/column_lineage.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <set>
#include <utility>

#include "base/stable_hash.h"
#include "base/text.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxLandmarks = 4;
/// A name that cannot be there outweighs any number of names that are missing.
constexpr size_t kImpossibleName = size_t{1} << 20;

const RenameColumn* rename_with(const ColumnStep& step, std::string RenameColumn::* side, std::string_view name) {
  const auto found = std::ranges::find_if(
      step.renames, [&](const RenameColumn& rename) { return equals_ignoring_case(rename.*side, name); });
  return found == step.renames.end() ? nullptr : &*found;
}

bool is_step_name(const std::string& field, std::string_view name) {
  return !field.empty() && equals_ignoring_case(field, name);
}

bool step_mentions(const ColumnStep& step, std::string_view name) {
  return is_step_name(step.added, name) || is_step_name(step.dropped, name) ||
         rename_with(step, &RenameColumn::from, name) != nullptr ||
         rename_with(step, &RenameColumn::to, name) != nullptr;
}

void add_landmark(ColumnStep& step, uint64_t landmark) {
  if (step.landmarks.size() == kMaxLandmarks) step.landmarks.erase(step.landmarks.begin());
  step.landmarks.push_back(landmark);
}

}  // namespace

ColumnLineage::ColumnLineage(std::vector<ColumnStep> steps) : steps_(std::move(steps)), epoch_(steps_.size()) {}

std::string ColumnLineage::name_after(std::string_view name, size_t epoch) const {
  for (size_t i = epoch; i < steps_.size(); ++i) {
    if (const RenameColumn* rename = rename_with(steps_[i], &RenameColumn::from, name)) {
      name = rename->to;
    } else if (rename_with(steps_[i], &RenameColumn::to, name) != nullptr) {
      return std::string(kGoneColumn);
    }
  }
  return std::string(name);
}

std::string ColumnLineage::name_since(std::string_view name, uint64_t time) const {
  const auto first = std::ranges::find_if(steps_, [&](const ColumnStep& step) { return step.time > time; });
  bool dropped = false;
  for (auto step = first; step != steps_.end(); ++step) {
    if (const RenameColumn* rename = rename_with(*step, &RenameColumn::from, name)) {
      name = rename->to;
      continue;
    }
    const bool drops = is_step_name(step->dropped, name);
    if ((drops && !step->kept) || (dropped && is_step_name(step->added, name)) ||
        rename_with(*step, &RenameColumn::to, name) != nullptr)
      return std::string(kGoneColumn);
    dropped = dropped || drops;
  }
  return std::string(name);
}

bool ColumnLineage::will_be_dropped(std::string_view name) const {
  for (size_t i = epoch_; retraces() && i < steps_.size(); ++i) {
    if (is_step_name(steps_[i].dropped, name)) return !steps_[i].from_rows;
    if (const RenameColumn* rename = rename_with(steps_[i], &RenameColumn::from, name)) name = rename->to;
  }
  return false;
}

bool ColumnLineage::will_be_added(std::string_view present) const {
  for (size_t i = epoch_; retraces() && i < steps_.size(); ++i) {
    const ColumnStep& step = steps_[i];
    if (!step.added.empty() && !step.from_rows && equals_ignoring_case(name_after(step.added, i + 1), present))
      return true;
  }
  return false;
}

bool ColumnLineage::was_called(std::string_view former, std::string_view present) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (rename_with(steps_[i], &RenameColumn::from, former) == nullptr) continue;
    if (present.empty() || equals_ignoring_case(name_after(former, i), present)) return true;
  }
  return false;
}

const ColumnStep* ColumnLineage::last_step_of(std::string_view name) const {
  const auto last =
      std::find_if(steps_.rbegin(), steps_.rend(), [&](const ColumnStep& step) { return step_mentions(step, name); });
  return last != steps_.rend() ? &*last : nullptr;
}

/// The next step that names the column shows whether the source had it, or else the last rename that did.
ColumnLineage::Presence ColumnLineage::presence(std::string_view name, size_t epoch) const {
  for (size_t i = epoch; i < steps_.size(); ++i) {
    if (!step_mentions(steps_[i], name)) continue;
    const bool needed =
        is_step_name(steps_[i].dropped, name) || rename_with(steps_[i], &RenameColumn::from, name) != nullptr;
    return needed ? Presence::kPresent : Presence::kAbsent;
  }
  for (size_t i = epoch; i-- > 0;) {
    if (!step_mentions(steps_[i], name)) continue;
    if (is_step_name(steps_[i].dropped, name)) break;
    const bool given =
        is_step_name(steps_[i].added, name) || rename_with(steps_[i], &RenameColumn::to, name) != nullptr;
    return given ? Presence::kPresent : Presence::kAbsent;
  }
  return Presence::kUnknown;
}

size_t ColumnLineage::misfit(const RowSigns& row, const std::set<std::string>& involved, size_t epoch) const {
  size_t total = 0;
  for (const std::string& name : involved) {
    const bool shown = std::ranges::any_of(row.names, [&](const auto& own) { return equals_ignoring_case(own, name); });
    const Presence expected = presence(name, epoch);
    if (shown && expected == Presence::kAbsent) total += kImpossibleName;
    if (!shown && expected == Presence::kPresent && row.complete && !sure_) ++total;
  }
  return total;
}

std::vector<size_t> ColumnLineage::likely_epochs(const RowSigns& row) const {
  std::set<std::string> involved;  // Only the names that renames involve depend on the epoch.
  for (const ColumnStep& step : steps_) {
    for (const RenameColumn& rename : step.renames) involved.insert({to_lower(rename.from), to_lower(rename.to)});
  }
  std::vector<size_t> likely;
  size_t least = std::numeric_limits<size_t>::max();
  for (size_t epoch = 0; epoch <= steps_.size(); ++epoch) {
    const size_t own = misfit(row, involved, epoch);
    if (own < least) likely.clear();
    least = std::min(least, own);
    if (own == least) likely.push_back(epoch);
  }
  return likely;
}

/// A swap leaves the set of names as it was, but changes their order unless the producer sorts them. Only the first row
/// after a new statement can show which. Returns whether the steps have changed.
bool ColumnLineage::learn_order(const Order& order) {
  const Order before = std::exchange(order_, order);
  const std::optional<size_t> rename = std::exchange(rename_since_row_, std::nullopt);
  if (!std::exchange(statement_since_row_, false)) return false;
  bool changed = false;
  for (ColumnStep& step : steps_) {
    if (step.order != order.sequence) continue;
    step.order = 0;
    changed = true;
  }
  if (!rename || order.set != before.set || order.sequence == before.sequence) return changed;
  steps_[*rename].order = before.sequence;
  return true;
}

bool ColumnLineage::date_row(const RowSigns& row) {
  Order order;
  for (const std::string& name : row.names) {
    order.sequence = stable_hash(name, order.sequence);
    order.set += stable_hash(name);
  }
  const bool changed = !row.is_old_image && learn_order(order);
  const bool is_first = !first_row_ && !sure_;
  if (!first_row_) first_row_ = row.landmark;

  const std::vector<size_t> likely = likely_epochs(row);
  const auto by_landmark = std::ranges::find_if(likely, [&](size_t epoch) {
    return is_first && epoch < steps_.size() && std::ranges::count(steps_[epoch].landmarks, row.landmark) > 0;
  });
  const auto by_order = std::ranges::find_if(
      likely, [&](size_t epoch) { return epoch < steps_.size() && steps_[epoch].order == order.sequence; });
  const auto same_names = [&](size_t a, size_t b) {
    return std::ranges::all_of(row.names, [&](const auto& name) { return name_after(name, a) == name_after(name, b); });
  };
  const size_t best = by_order != likely.end() ? *by_order : likely.back();
  const bool stays = std::ranges::count(likely, epoch_) > 0 && !is_first &&
                     ((sure_ && by_order == likely.end()) || same_names(best, epoch_));

  if (by_landmark != likely.end()) {
    earliest_ = epoch_ = *by_landmark;
    sure_ = retraces_ = true;
  } else if (!stays) {
    epoch_ = best;
    earliest_ = likely.front();
    sure_ = false;
  } else {
    earliest_ = std::max(earliest_, likely.front());
  }
  for (const std::string& name : row.names) {
    if (!sure_ && name_after(name, earliest_) != present_name(name)) guesses_.emplace(name, present_name(name));
  }
  if (is_first) first_epoch_ = epoch_;
  return changed;
}

void ColumnLineage::date_statement(const std::string& column) {
  const std::vector<size_t> likely = likely_epochs({.names = {column}});
  if (std::ranges::count(likely, epoch_) == 0) {
    epoch_ = likely.back();
    earliest_ = likely.front();
    sure_ = false;
  }
  statement_since_row_ = statement_since_row_ || epoch_ == steps_.size();
}

void ColumnLineage::date_addition() {
  if (!retraces()) epoch_ = steps_.size();
}

std::optional<size_t> ColumnLineage::find(uint64_t stamp, bool may_go_back) const {
  const auto is_repeated = [&](size_t index) {
    const ColumnStep& step = steps_[index];
    // Two statements have one stamp if their records give no time. The rows before them may tell them apart.
    return step.stamp == stamp && (guesses_.empty() || step.order == 0 || step.order == order_.sequence);
  };
  for (size_t index = earliest_; index < steps_.size(); ++index) {
    if (is_repeated(index)) return index;
  }
  for (size_t index = earliest_; may_go_back && index-- > 0;) {
    if (steps_[index].stamp == stamp) return index;
  }
  return std::nullopt;
}

bool ColumnLineage::pass(size_t step) {
  const auto was_right = [&](const auto& guess) { return name_after(guess.first, step) == guess.second; };
  const bool dated_well = step < earliest_ || std::ranges::all_of(guesses_, was_right);
  if (!dated_well && first_row_) add_landmark(steps_[step], *first_row_);
  if (first_epoch_) first_epoch_ = std::min(*first_epoch_, step);
  guesses_.clear();
  earliest_ = epoch_ = step + 1;
  sure_ = true;
  return dated_well;
}

void ColumnLineage::append(ColumnStep step) {
  if (!step.renames.empty()) rename_since_row_ = steps_.size();
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  if (step.added.empty()) step.time = static_cast<uint64_t>(now.time_since_epoch().count());
  steps_.push_back(std::move(step));
  if (const auto first = std::exchange(first_epoch_, std::nullopt);
      first && std::ranges::count(steps_[*first].landmarks, *first_row_) == 0) {
    add_landmark(steps_[*first], *first_row_);
  }
  guesses_.clear();
  earliest_ = epoch_ = steps_.size();
  sure_ = statement_since_row_ = true;
}

void ColumnLineage::retract() {
  steps_.pop_back();
  rename_since_row_.reset();
  first_epoch_.reset();
  epoch_ = std::min(epoch_, steps_.size());
  earliest_ = std::min(earliest_, epoch_);
}

}  // namespace starsink::pipeline
