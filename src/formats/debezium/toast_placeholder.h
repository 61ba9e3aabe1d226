#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace starsink::formats {

/// Recognises Debezium's placeholder for an unchanged large value, in the encoding of every column type.
class ToastPlaceholder {
 public:
  explicit ToastPlaceholder(std::string_view placeholder);

  [[nodiscard]] bool matches(std::string_view token) const { return token.size() >= shortest_ && is_form(token); }

 private:
  [[nodiscard]] bool is_form(std::string_view token) const;

  std::vector<std::string> strings_;
  std::vector<std::string> containers_;
  size_t shortest_;
};

}  // namespace starsink::formats
