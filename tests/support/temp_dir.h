#pragma once

#include <string>
#include <string_view>

namespace starsink::test {

/// A new directory, removed with its contents on destruction.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const { return path_ + "/" + std::string(name); }
  /// Both create the file and its parents if need be, and return its path.
  std::string write(std::string_view name, std::string_view content) const;
  std::string append(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

/// Throws if the file cannot be opened.
std::string read_file(const std::string& path);

}  // namespace starsink::test
