#include "pipeline/state/dead_letter.h"

#include <cctz/time_zone.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <system_error>

#include "base/assertion.h"
#include "base/descriptor.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/decoder.h"
#include "starsink/error.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kWriteSize = size_t{256} << 10;

std::string directory_of(const std::string& path) { return std::filesystem::absolute(path).parent_path(); }

/// Returns any bytes as a JSON string. Bytes that are not UTF-8 get a prefix and backslash escapes. So does text
/// that starts with the prefix itself, so that no two inputs give the same string.
std::string quote_bytes(std::string_view bytes) {
  constexpr std::string_view kPrefix = "escaped bytes: ";
  if (is_utf8(bytes) && !bytes.starts_with(kPrefix)) return json_string(bytes);
  std::string text(bytes);
  replace_all(text, "\\", "\\\\");
  return json_string(std::string(kPrefix) + printable(text, text.size()));
}

std::string header_line(const Rejection& rejection) {
  const auto now = cctz::format("%Y-%m-%dT%H:%M:%E6SZ", std::chrono::system_clock::now(), cctz::utc_time_zone());
  return fmt::format(R"({{"starsink_dead_letter":{},"reason":{},"source_partition":{},"time":"{}"}})",
                     formats::kDeadLetterVersion, quote_bytes(rejection.reason), quote_bytes(rejection.partition), now);
}

std::string line_for(const RejectedRow& row) {
  switch (row.kind) {
    case RejectedRow::Kind::kUpsert:
      return event_line(*row.table, "upsert", row.text);
    case RejectedRow::Kind::kUpdate:
      return event_line(*row.table, "update", row.text, row.old_key);
    case RejectedRow::Kind::kRemove:
      return event_line(*row.table, "delete", row.text);
    case RejectedRow::Kind::kTruncate:
      return event_line(*row.table, "truncate", {});
    case RejectedRow::Kind::kUnread:
      break;
  }
  return std::string(row.text);
}

/// Appends lines to a file, and removes them again unless `make_durable` succeeds. Each one opens and locks the
/// file itself, which excludes other threads as well as other processes.
class DurableAppend {
 public:
  explicit DurableAppend(const std::string& path)
      : path_(path), file_(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) {
    check(file_.get() >= 0);
    while (::flock(file_.get(), LOCK_EX) != 0) check(errno == EINTR);
    start_ = ::lseek(file_.get(), 0, SEEK_END);
    char last = '\n';
    check(start_ == 0 || ::pread(file_.get(), &last, 1, start_ - 1) == 1);
    if (last != '\n') pending_ = "\n";  // An editor or a crash left the last line without its line break.
  }
  ~DurableAppend() {
    // A failure is ignored, because an earlier error is already being reported.
    if (!durable_) std::ignore = ::ftruncate(file_.get(), start_);
  }
  DurableAppend(const DurableAppend&) = delete;
  DurableAppend& operator=(const DurableAppend&) = delete;

  void add(std::string_view line) {
    if (line.empty()) return;
    STARSINK_ASSERT(!contains(line, "\n"));
    pending_.append(line) += '\n';
    if (pending_.size() >= kWriteSize) write_pending();
  }

  void make_durable() {
    write_pending();
    check(::fsync(file_.get()) == 0);
    if (start_ == 0) {
      const Descriptor directory(::open(directory_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      check(directory.get() >= 0 && ::fsync(directory.get()) == 0);
    }
    durable_ = true;
  }

 private:
  void write_pending() {
    for (std::string_view rest = pending_; !rest.empty();) {
      const ssize_t written = ::write(file_.get(), rest.data(), rest.size());
      check(written >= 0 || errno == EINTR);
      if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
    }
    pending_.clear();
  }

  void check(bool succeeded) const {
    if (succeeded) return;
    throw Error(ErrorKind::kIo, fmt::format("cannot write the dead-letter file {}: {}. Make room, or change "
                                            "pipeline.dead-letter; the position has not moved past the bad row",
                                            path_, std::generic_category().message(errno)));
  }

  const std::string& path_;
  Descriptor file_;
  off_t start_ = 0;
  std::string pending_;
  bool durable_ = false;
};

}  // namespace

std::string event_line(const TableName& table, std::string_view op, std::string_view row, std::string_view old) {
  std::string line = fmt::format(R"({{"table":{},"op":"{}")", json_string(table.text()), op);
  if (!row.empty()) line.append(R"(,"row":)").append(row);
  if (!old.empty()) line.append(R"(,"old":)").append(old);
  // In valid JSON, a line break can only be white space between tokens.
  std::replace_if(line.begin(), line.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return line + '}';
}

std::string unparsed_line(std::string_view text) { return R"({"unparsed":)" + quote_bytes(text) + '}'; }

void check_dead_letter_path(const std::string& path) {
  std::error_code ignored;
  const bool exists = std::filesystem::exists(path, ignored);
  const bool is_special = exists && !std::filesystem::is_regular_file(path, ignored);
  if (!is_special && ::access((exists ? path : directory_of(path)).c_str(), W_OK) == 0) return;
  const std::string problem = is_special ? "it is not a regular file" : std::generic_category().message(errno);
  throw Error(ErrorKind::kConfig,
              fmt::format("pipeline.dead-letter: cannot write {}: {}. Name a file in a writable directory",
                          printable(path), problem));
}

void append_dead_letter(const std::string& path, const Rejection& rejection) {
  DurableAppend append(path);
  append.add(header_line(rejection));
  rejection.for_each_row([&](const RejectedRow& row) { append.add(line_for(row)); });
  append.add(R"({"txn_end":true})");
  append.make_durable();
}

}  // namespace starsink::pipeline
