#include "starrocks/credentials.h"

#include <fmt/format.h>

#include <fstream>

#include "base/exceptions.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::starrocks {

std::string Credentials::read() const {
  if (config_.password_callback)
    return guard_callback("Config::password_callback",
                          std::function<std::string()>(std::cref(config_.password_callback)))();
  if (config_.password_file.empty()) return config_.password;

  std::ifstream file(config_.password_file);
  std::string password(4096, '\0');
  file.read(password.data(), static_cast<std::streamsize>(password.size()));
  if (!file.eof()) {
    throw Error(ErrorKind::kConfig,
                fmt::format("password-file: cannot read a password from '{}'; check its path and permissions",
                            printable(config_.password_file)));
  }
  password.resize(static_cast<size_t>(file.gcount()));
  while (password.ends_with('\n') || password.ends_with('\r')) password.pop_back();
  return password;
}

transport::Login Credentials::current() {
  const std::lock_guard lock(mutex_);
  return {config_.username, password_};
}

bool Credentials::renew(const transport::Login& refused) {
  const std::lock_guard lock(mutex_);
  if (password_ == refused.password) password_ = read();
  return password_ != refused.password;
}

}  // namespace starsink::starrocks
