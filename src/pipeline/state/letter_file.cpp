#include "pipeline/state/letter_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/assertion.h"
#include "base/resources.h"
#include "base/text.h"
#include "change/letter_header.h"
#include "formats/decoder.h"
#include "starsink/error.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kWriteSize = size_t{256} << 10;
constexpr std::string_view kEndLine = "{\"txn_end\":true}\n";

// The index's facts about the file.
constexpr std::string_view kListedSignature = "listed signature";
constexpr std::string_view kUnfinishedStart = "unfinished start";
constexpr std::string_view kUnfinishedHeader = "unfinished header";

std::string directory_of(const std::string& path) { return std::filesystem::absolute(path).parent_path(); }

}  // namespace

void check_dead_letter_path(const std::string& path) {
  std::error_code ignored;
  const bool exists = std::filesystem::exists(path, ignored);
  const bool is_special = exists && !std::filesystem::is_regular_file(path, ignored);
  if (!is_special && ::access(directory_of(path).c_str(), W_OK) == 0 && (!exists || ::access(path.c_str(), W_OK) == 0))
    return;
  const std::string problem = is_special ? "it is not a regular file" : std::generic_category().message(errno);
  throw Error(ErrorKind::kConfig,
              fmt::format("pipeline.dead-letter: cannot write {}: {}. Name a file in a writable directory",
                          printable(path), problem));
}

LetterFile::LetterFile(std::string path, LetterIndex& index)
    : path_(std::move(path)),
      index_(index),
      file_(::open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) {
  check(file_.get() >= 0);
  while (::flock(file_.get(), LOCK_EX) != 0) check(errno == EINTR);
  remove_cut_letter();
}

void LetterFile::remove_cut_letter() {
  const auto start = parse_number<off_t>(index_.fact(kUnfinishedStart));
  if (!start) return;
  // The user may have edited the file since the crash, so the letter must still be where it was.
  const std::string header = index_.fact(kUnfinishedHeader);
  const std::string found = read(*start, header.size());
  const bool is_there = !found.empty() && header.starts_with(found);
  if (is_there && (found != header || read(size() - std::ssize(kEndLine), kEndLine.size()) != kEndLine)) {
    check(::ftruncate(file_.get(), *start) == 0);
  }
  check(::fsync(file_.get()) == 0);
  index_.transact([&] { index_.set_fact(kUnfinishedStart, {}); });
}

void LetterFile::list_letters() {
  if (index_.fact(kListedSignature) == signature()) return;
  index_.clear_filed();
  std::ifstream lines(path_);
  std::string id;
  for (std::string line; std::getline(lines, line);) {
    if (formats::is_dead_letter_file(line)) {
      id = LetterHeader::parse(line).id;
    } else if (!id.empty() && trim(line) == trim(kEndLine)) {
      index_.note_filed(std::exchange(id, {}));
    }
  }
  index_.set_fact(kListedSignature, signature());
}

void LetterFile::append(std::string_view id, const std::string& header, const std::function<void()>& prepare,
                        const std::function<void(const AddLine&)>& add_rows) {
  // An editor may have left the last line without its line break.
  if (size() > 0 && read(size() - 1, 1) != "\n") write("\n");
  const off_t start = size();
  bool is_filed = false;
  index_.transact([&] {
    prepare();
    list_letters();
    is_filed = index_.is_filed(id);
    if (is_filed) return;
    index_.set_fact(kUnfinishedStart, std::to_string(start));
    index_.set_fact(kUnfinishedHeader, header);
  });
  if (is_filed) return;
  try {
    write_letter(header, add_rows);
    check(::fsync(file_.get()) == 0);
    if (start == 0) {
      const Descriptor directory(::open(directory_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      check(directory.get() >= 0 && ::fsync(directory.get()) == 0);
    }
  } catch (...) {
    std::ignore = ::ftruncate(file_.get(), start);  // If this fails too, the next process does it.
    throw;
  }
  // If this is lost, the next process finds the same by reading the file.
  index_.transact(
      [&] {
        if (!id.empty()) index_.note_filed(id);
        index_.set_fact(kUnfinishedStart, {});
        index_.set_fact(kUnfinishedHeader, {});
        index_.set_fact(kListedSignature, signature());
      },
      /*durable=*/false);
}

void LetterFile::write_letter(std::string_view header, const std::function<void(const AddLine&)>& add_rows) {
  std::string pending;
  const AddLine add = [&](std::string_view line) {
    STARSINK_ASSERT(!contains(line, "\n"));
    pending.append(line) += '\n';
    if (pending.size() >= kWriteSize) write(std::exchange(pending, {}));
  };
  add(header);
  add_rows(add);
  write(pending.append(kEndLine));
}

std::string LetterFile::signature() const {
  struct stat status{};
  check(::fstat(file_.get(), &status) == 0);
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string LetterFile::read(off_t offset, size_t size) const {
  std::string text(size, '\0');
  const ssize_t count = ::pread(file_.get(), text.data(), size, offset);
  check(count >= 0);
  text.resize(static_cast<size_t>(count));
  return text;
}

off_t LetterFile::size() const { return ::lseek(file_.get(), 0, SEEK_END); }

void LetterFile::write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = ::write(file_.get(), text.data(), text.size());
    check(written >= 0 || errno == EINTR);
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
}

void LetterFile::check(bool succeeded) const {
  if (succeeded) return;
  throw_if_lacking(errno, "cannot write the dead-letter file");
  throw Error(ErrorKind::kIo, fmt::format("cannot write the dead-letter file {}: {}. Make room, or change "
                                          "pipeline.dead-letter; the position has not moved past the bad row",
                                          path_, std::generic_category().message(errno)));
}

}  // namespace starsink::pipeline
