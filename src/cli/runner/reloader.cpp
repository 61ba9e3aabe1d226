#include "cli/runner/reloader.h"

#include <fmt/format.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "base/small_file.h"
#include "base/text.h"
#include "config/reference.h"
#include "starrocks/client.h"
#include "starsink/admin.h"

namespace starsink::cli {
namespace {

/// Reading a pipe or a terminal again would wait, or take what is meant for the source.
bool is_read_only_once(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || path == "/dev/stdin" || path.starts_with("/dev/fd/");
}

}  // namespace

Reloader::Reloader(config::Settings loaded, config::LoadOptions options, Console& console)
    : options_(std::move(options)), console_(console), running_(std::move(loaded)) {}

void Reloader::connect(Config& sink) {
  // The sink keeps its password until the server refuses it. So the new one can be reloaded before the account changes.
  sink.password_callback = [this] {
    const std::scoped_lock lock(mutex_);
    return read_password(running_.sink);
  };
  if (!is_regular_file(sink.tls_ca_file)) return;
  try {
    sink.tls_ca_file = ca_.emplace(sink.tls_ca_file).path();
  } catch (const Error&) {
    // The sink then uses the file itself, and reports what is wrong with it.
  }
}

void Reloader::reload(sources::Source& source) {
  try {
    apply(config::reload_options(running_, read_pipeline()), source);
  } catch (...) {
    console_.log(LogLevel::kError, fmt::format("SIGHUP: nothing was reloaded, and the job goes on as before: {}",
                                               current_error().what()));
  }
}

config::Settings Reloader::read_pipeline() {
  if (is_read_only_once(running_.file)) {
    console_.log(LogLevel::kWarning,
                 fmt::format("SIGHUP: the pipeline came from {}, which cannot be read again; only the files that it "
                             "names are reloaded",
                             printable(running_.file)));
    return running_;
  }
  config::Loaded loaded = config::read_settings(running_.file, options_);
  console_.hide(config::secrets(loaded.settings));
  if (loaded.problems.empty() && !options_.skip_connection) {
    for (const Error& problem : check_config(loaded.settings.sink)) loaded.problems.emplace_back(problem.what());
  }
  if (!loaded.problems.empty()) throw Error(ErrorKind::kConfig, join(loaded.problems, "; "));
  return std::move(loaded.settings);
}

std::string Reloader::read_password(const Config& sink) {
  std::string password = starrocks::Credentials(sink).current().password;
  console_.hide({password});
  return password;
}

void Reloader::apply(config::Reloaded reloaded, sources::Source& source) {
  const config::Settings& settings = reloaded.settings;
  const std::vector<std::string> files = config::reloaded_files(settings);
  for (const std::string& file : files) {
    if (is_read_only_once(file)) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{} can be read only once; name a regular file instead", printable(file)));
    }
  }
  read_password(settings.sink);
  std::optional<CaSnapshot> ca;
  if (ca_) {
    ca.emplace(settings.sink.tls_ca_file);
  } else if (settings.sink.tls_ca_file != running_.sink.tls_ca_file) {
    throw Error(ErrorKind::kConfig, "sink.tls.ca-file: this process cannot change to another file; restart it");
  }
  const sources::Reload of_source = source.prepare_reload(settings);

  // Everything has been read and checked.
  if (of_source.apply) of_source.apply();
  if (ca) ca_->replace_with(*ca);
  console_.set_level(settings.pipeline.log_level);
  {
    const std::scoped_lock lock(mutex_);
    running_ = std::move(reloaded.settings);
  }

  constexpr size_t kLongestList = 2000;
  std::vector<std::string>& taken = reloaded.taken;
  for (const std::string& file : files) taken.push_back("the file " + file);
  console_.log(LogLevel::kInfo, taken.empty() ? "SIGHUP: reloaded; no option that reloads has changed"
                                              : "SIGHUP: reloaded " + printable(join(taken, ", "), kLongestList));
  std::vector<std::string>& left = reloaded.need_a_restart;
  left.insert(left.end(), of_source.need_a_restart.begin(), of_source.need_a_restart.end());
  if (!left.empty())
    console_.log(LogLevel::kWarning,
                 "SIGHUP: these changes need a restart: " + printable(join(left, ", "), kLongestList));
}

}  // namespace starsink::cli
