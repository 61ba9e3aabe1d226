#include "pipeline/source_lag.h"

#include <algorithm>

namespace starsink::pipeline {
namespace {

constexpr std::chrono::milliseconds kShortestSpan{250};
constexpr size_t kMostSpans = 256;

}  // namespace

void SourceLag::set_oldest_unstored(std::optional<UtcTime> made) {
  const std::lock_guard lock(mutex_);
  has_times_ = true;
  oldest_unstored_ = made;
}

void SourceLag::note_reading(std::optional<UtcTime> made, Instant now) {
  const std::lock_guard lock(mutex_);
  if (!spans_.empty()) spans_.back().ended = std::min(spans_.back().ended, now);
  if (!made) return;
  has_times_ = true;
  const bool is_due = spans_.empty() || now - spans_.back().began >= kShortestSpan;
  if (is_due && spans_.size() == kMostSpans)
    std::erase_if(spans_, [stored = stored_before_()](const Span& span) { return span.ended < stored; });
  if (is_due && spans_.size() < kMostSpans) {
    spans_.push_back({*made, now});
  } else {
    // The longer span makes the lag too high for a while, and never too low.
    spans_.back() = {std::min(spans_.back().made, *made), spans_.back().began};
  }
}

std::optional<std::chrono::microseconds> SourceLag::at(UtcTime now) const {
  const std::lock_guard lock(mutex_);
  if (!has_times_) return std::nullopt;
  // The source's clock may be ahead of ours.
  UtcTime oldest = std::min(now, oldest_unstored_.value_or(now));
  const Instant stored = stored_before_();
  for (const Span& span : spans_) {
    if (span.ended >= stored) oldest = std::min(oldest, span.made);
  }
  return now - oldest;
}

}  // namespace starsink::pipeline
