#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "cli/console.h"
#include "starsink/error.h"

namespace starsink::cli {

/// What `check` has found. Problems that differ only in their places and values form a group, of which it shows the
/// first few. Not thread-safe.
class Findings {
 public:
  /// A problem that has been added before is left out.
  void add(const Error& problem);
  /// Returns true if `problems` is empty.
  bool add(const std::vector<Error>& problems);
  /// Runs the step, and adds the Error that it throws.
  bool passes(const std::function<void()>& step);
  /// Says what was checked, or what could not be.
  void note(std::string text) { notes_.push_back(std::move(text)); }
  /// A statement that a run would need.
  void add_ddl(std::string_view sql);

  [[nodiscard]] bool has_ddl() const { return !ddl_.empty(); }
  [[nodiscard]] uint64_t problems() const { return problems_; }
  /// That of the first problem, or 0.
  [[nodiscard]] int exit_code() const { return exit_code_; }

  /// Prints the notes and the DDL as a SQL script, and logs the problems.
  void report(Console& console, bool sends_ddl) const;

 private:
  struct Group {
    std::vector<std::string> shown;
    uint64_t count = 0;
  };

  std::vector<Group> groups_;
  std::map<std::string, size_t> group_numbers_;
  std::unordered_set<uint64_t> known_;  ///< Hashes of the messages.
  uint64_t problems_ = 0;
  int exit_code_ = 0;
  std::vector<std::string> notes_;
  std::vector<std::string> ddl_;
};

}  // namespace starsink::cli
