#include "sink/protocol/labels.h"

#include <fmt/format.h>

#include "base/text.h"

namespace starsink::sink {

std::optional<NumberedLabel> NumberedLabel::parse(std::string_view label, const std::string& prefix) {
  constexpr size_t kIdDigits = 16;
  if (!label.starts_with(prefix + '-')) return std::nullopt;
  label.remove_prefix(prefix.size() + 1);
  if (label.find_first_not_of("0123456789abcdef") != kIdDigits || label[kIdDigits] != '-') return std::nullopt;
  const auto parsed = parse_number<uint64_t>(label.substr(kIdDigits + 1));
  if (!parsed) return std::nullopt;
  return NumberedLabel{std::string(label.substr(0, kIdDigits)), *parsed};
}

std::string NumberedLabel::text(std::string_view prefix) const {
  return fmt::format("{}-{}-{}", prefix, writer, number);
}

Labels::Labels(Session& session) : prefix_(session.context.config.label_prefix), last_{session.random_id()} {
  session.context.add_writer(last_.writer);
}

std::string Labels::next() {
  ++last_.number;
  return last_.text(prefix_);
}

std::string one_off_label(Session& session, std::string_view purpose) {
  return fmt::format("{}-{}-{}", session.context.config.label_prefix, purpose, session.random_id());
}

}  // namespace starsink::sink
