#include "support/temp_dir.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace starsink::test {
namespace {

std::string put_file(const std::string& path, std::string_view content, std::ios::openmode mode) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream file(path, std::ios::binary | mode);
  if (!(file << content << std::flush)) throw std::runtime_error("cannot write " + path);
  return path;
}

}  // namespace

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "starsink-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(std::string_view name, std::string_view content) const {
  return put_file(path(name), content, std::ios::trunc);
}

std::string TempDir::append(std::string_view name, std::string_view content) const {
  return put_file(path(name), content, std::ios::app);
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace starsink::test
