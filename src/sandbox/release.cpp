#include "sandbox/release.h"

#include <array>

#include "sandbox/text.h"

namespace starsink::sandbox {

Release release_of(std::string_view version) {
  using Numbers = std::array<std::int64_t, 3>;
  version = trim(version);
  const auto parts = split(version.substr(0, version.find_first_not_of("0123456789.")), ".");
  Numbers numbers{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto number = i < parts.size() ? to_integer(parts[i]) : std::nullopt;
    if (!number) return Release::k4_1_7;
    numbers[i] = *number;
  }
  if (numbers < Numbers{4, 0, 0}) return Release::k3;
  if (numbers < Numbers{4, 0, 7}) return Release::k4_0_0;
  if (numbers < Numbers{4, 1, 0}) return Release::k4_0_7;
  if (numbers < Numbers{4, 1, 4}) return Release::k4_1_0;
  if (numbers < Numbers{4, 1, 6}) return Release::k4_1_4;
  return numbers < Numbers{4, 1, 7} ? Release::k4_1_6 : Release::k4_1_7;
}

}  // namespace starsink::sandbox
