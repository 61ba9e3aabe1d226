#include "cli/runner/ca_snapshot.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/x509_vfy.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <new>

#include "base/resources.h"
#include "base/small_file.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

bool holds_certificates(const std::string& path) {
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(), X509_STORE_free);
  if (!store) throw std::bad_alloc();
  const bool loaded = X509_STORE_load_locations(store.get(), path.c_str(), nullptr) == 1;
  ERR_clear_error();
  return loaded;
}

}  // namespace

CaSnapshot::CaSnapshot(const std::string& file) : copy_(::memfd_create("starsink-ca", MFD_CLOEXEC)) {
  if (copy_.get() < 0) throw_if_lacking(errno, "sink.tls.ca-file");
  const std::string text = read_small_file(file, kLargestCertificateFile).value_or("");
  if (::write(copy_.get(), text.data(), text.size()) == std::ssize(text) && holds_certificates(path())) return;
  throw Error(
      ErrorKind::kConfig,
      fmt::format(
          "sink.tls.ca-file: cannot use '{}'; it must be a readable PEM file of certificates, of at most {} MiB",
          printable(file), kLargestCertificateFile >> 20));
}

std::string CaSnapshot::path() const { return fmt::format("/proc/self/fd/{}", copy_.get()); }

void CaSnapshot::replace_with(const CaSnapshot& other) { ::dup3(other.copy_.get(), copy_.get(), O_CLOEXEC); }

}  // namespace starsink::cli
