#include "cli/console.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "config/reference.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

/// Masking a shorter secret would garble every message, and the gaps would reveal the secret.
constexpr size_t kShortestMasked = 4;
/// Each reload may bring new secrets. Past this number, the oldest are no longer masked.
constexpr size_t kMostSecrets = 1000;

class StreamSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit StreamSink(OutputStream& stream) : stream_(stream) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    stream_.write({line.data(), line.size()});
  }
  void flush_() override {}

  OutputStream& stream_;
};

/// LogLevel lists debug, info, warning and error in the same order as spdlog.
spdlog::level::level_enum spdlog_level(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

}  // namespace

Console::Console() : logger_(std::make_shared<spdlog::logger>("starsink", std::make_shared<StreamSink>(err_))) {
  logger_->set_pattern("%l: %v");
}

void Console::configure(const config::Settings& settings) {
  hide(config::secrets(settings));
  json_ = settings.pipeline.log_format == config::LogFormat::kJson;
  set_level(settings.pipeline.log_level);
  logger_->set_pattern(
      json_ ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
      spdlog::pattern_time_type::utc);
  for (const auto& notice : settings.notices) log(LogLevel::kInfo, notice);
  for (const auto& option : config::describe(settings)) log(LogLevel::kDebug, option);
}

void Console::set_level(LogLevel level) { logger_->set_level(spdlog_level(level)); }

void Console::hide(const std::vector<std::string>& secrets) {
  const std::scoped_lock lock(secrets_mutex_);
  for (const std::string& secret : secrets) {
    if (secret.size() < kShortestMasked) continue;
    std::erase(secrets_, secret);
    secrets_.push_back(secret);
    if (secrets_.size() > kMostSecrets) secrets_.erase(secrets_.begin());
  }
}

void Console::never_give_up() {
  out_.never_give_up();
  err_.never_give_up();
}

void Console::log(LogLevel level, std::string_view message) {
  if (!logger_->should_log(spdlog_level(level))) return;
  const std::string text = json_ ? json_string(masked(message)) : masked(message);
  const std::scoped_lock lock(mutex_);
  clear_progress();
  logger_->log(spdlog_level(level), spdlog::string_view_t(text));
}

Hooks Console::hooks() {
  return {.log = [this](LogLevel level, std::string_view message) { log(level, message); }};
}

void Console::print(std::string_view text) {
  if (shows_progress()) show_progress("");
  const std::scoped_lock lock(out_mutex_);
  if (const int cause = out_.write(text); cause != 0) {
    throw Error(ErrorKind::kIo,
                fmt::format("cannot write to stdout: {}; make room on its disk, or check what reads it",
                            cause == ETIMEDOUT ? "nothing reads it" : std::generic_category().message(cause)));
  }
}

std::string Console::masked(std::string_view text) const {
  std::vector<std::string> present;
  const std::scoped_lock lock(secrets_mutex_);
  std::ranges::copy_if(secrets_, std::back_inserter(present),
                       [&](const auto& secret) { return contains(text, secret); });
  // Longer secrets are masked first, because a new one may contain an old one.
  std::ranges::sort(present, std::greater{}, &std::string::size);
  return config::without_secrets(text, present);
}

bool Console::shows_progress() const { return !json_ && ::isatty(STDERR_FILENO) == 1; }

void Console::show_progress(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  clear_progress();
  err_.write(text);
  progress_shown_ = !text.empty();
}

void Console::clear_progress() {
  if (std::exchange(progress_shown_, false)) err_.write("\r\033[K");
}

std::string aligned(const TextRows& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += row[i];
      if (i + 1 < row.size()) text.append(widths[i] - row[i].size() + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace starsink::cli
