#include "transport/http_multi.h"

#include <curl/curl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <new>
#include <optional>

#include "base/resources.h"
#include "transport/quiet_thread.h"

namespace starsink::transport {
namespace {

constexpr size_t kMaxReplyBytes = 1 << 20;
constexpr size_t kPrefetchedPieces = 8;
/// How long fewer requests run at once after descriptors ran out.
constexpr Duration kLoweredFor{5000};

CURLM* new_multi() {
  [[maybe_unused]] static const CURLcode kInitialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = curl_multi_init();
  if (multi == nullptr) throw std::bad_alloc();
  // libcurl goes on without the sockets that wake it, if it cannot open them.
  if (curl_multi_wakeup(multi) != CURLM_OK) {
    curl_multi_cleanup(multi);
    throw exhausted(Resource::kDescriptors, "cannot start a subtask");
  }
  return multi;
}

/// libcurl needs descriptors and a thread to resolve a name, and a descriptor to read the CA file. Without them it
/// blames the name or the file.
std::optional<Resource> resource_behind(CURLcode code) {
  if (code == CURLE_OUT_OF_MEMORY) return Resource::kMemory;
  const bool unresolved = code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY;
  if (!unresolved && code != CURLE_SSL_CACERT_BADFILE) return std::nullopt;
  if (lacks_descriptors()) return Resource::kDescriptors;
  try {
    if (unresolved) start_quiet_thread([] {}).join();
    return std::nullopt;
  } catch (const Error&) {
    return Resource::kThreads;
  }
}

/// The whole seconds since a file was written or renamed; 0 if that is not known.
[[maybe_unused]] long seconds_unchanged(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::max<long>(0, std::time(nullptr) - status.st_ctime - 1) : 0;
}

Reach reach_before_sending(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      return Reach::kUnresolved;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Reach::kTlsRefused;
    default:
      return Reach::kNotSent;
  }
}

}  // namespace

struct HttpMulti::Transfer {
  const HttpRequest* request = nullptr;
  std::function<void(HttpReply)> done;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{nullptr, curl_easy_cleanup};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error{};
  HttpReply reply;
  bool sent = false;
  bool alone = false;               ///< It started with the lowest limits: one request and one connection.
  std::optional<Resource> lacking;  ///< Why it could not be sent.
  size_t piece = 0;
  size_t offset = 0;

  // libcurl resends a request if its reused connection died. That could double a load or a begin, so this aborts the
  // second try.
  static int before_sending(void* self, char* /*ip*/, char* /*local_ip*/, int /*port*/, int /*local_port*/) {
    return std::exchange(static_cast<Transfer*>(self)->sent, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  static curl_socket_t open_socket(void* self, curlsocktype /*purpose*/, curl_sockaddr* address) {
    const int opened = ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    static_cast<Transfer*>(self)->lacking = opened < 0 ? lacking_resource(errno) : std::nullopt;
    return opened;
  }

  static size_t read_body(char* out, size_t /*one*/, size_t room, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const auto pieces = transfer.request->body;
    size_t piece = transfer.piece;
    size_t offset = transfer.offset;
    size_t filled = 0;
    for (; piece < pieces.size(); ++piece, offset = 0) {
      if (piece + kPrefetchedPieces < pieces.size()) {
        const std::string_view ahead = pieces[piece + kPrefetchedPieces];
        const size_t reach = std::min<size_t>(ahead.size() + 63, 512);
        for (size_t at = 0; at < reach; at += 64) __builtin_prefetch(ahead.data() + at);
      }
      const size_t count = std::min(pieces[piece].size() - offset, room - filled);
      std::memcpy(out + filled, pieces[piece].data() + offset, count);
      filled += count;
      offset += count;
      if (offset < pieces[piece].size()) break;
    }
    transfer.piece = piece;
    transfer.offset = offset;
    return filled;
  }

  static size_t write_reply(char* data, size_t /*one*/, size_t size, void* self) {
    std::string& body = static_cast<Transfer*>(self)->reply.body;
    body.append(data, std::min(size, kMaxReplyBytes - body.size()));
    return size;
  }

  template <typename Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(easy.get(), option, value);
  }

  void add_header(const char* line) {
    curl_slist* longer = curl_slist_append(headers.get(), line);
    if (longer == nullptr) throw std::bad_alloc();
    if (!headers) headers.reset(longer);
  }

  void configure_method() {
    if (request->method == "POST") {
      set(CURLOPT_POSTFIELDS, "");
      add_header("Content-Type:");
    } else if (request->method == "PUT") {
      curl_off_t size = 0;
      for (const auto part : request->body) size += static_cast<curl_off_t>(part.size());
      set(CURLOPT_UPLOAD, 1L);
      set(CURLOPT_INFILESIZE_LARGE, size);
      set(CURLOPT_UPLOAD_BUFFERSIZE, std::clamp<long>(size / 16, 16 << 10, 256 << 10));
      set(CURLOPT_READFUNCTION, read_body);
      set(CURLOPT_READDATA, this);
    }
    add_header(request->expect_continue ? "Expect: 100-continue" : "Expect:");
  }

  void configure(const Config& config) {
    easy.reset(curl_easy_init());
    if (!easy) throw std::bad_alloc();
    set(CURLOPT_URL, request->url.c_str());
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_PROXY, config.proxy.c_str());
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(std::min(config.connect_timeout, kLongestSocketTimeout).count()));
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::min(request->timeout, kLongestSocketTimeout).count()));
    set(CURLOPT_SSL_VERIFYPEER, config.tls_verify ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, config.tls_verify ? 2L : 0L);
    if (!config.tls_ca_file.empty()) {
      set(CURLOPT_CAINFO, config.tls_ca_file.c_str());
      // Otherwise libcurl would trust the system's folder of certificates as well.
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
      // libcurl keeps the certificates for a day. It must not use any that it read before the file last changed.
      set(CURLOPT_CA_CACHE_TIMEOUT, seconds_unchanged(config.tls_ca_file));
#endif
    }
    if (request->login) {
      set(CURLOPT_USERNAME, request->login->user.c_str());
      set(CURLOPT_PASSWORD, request->login->password.c_str());
    }
    set(CURLOPT_ERRORBUFFER, error.data());
    set(CURLOPT_OPENSOCKETFUNCTION, open_socket);
    set(CURLOPT_OPENSOCKETDATA, this);
    set(CURLOPT_PREREQFUNCTION, before_sending);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_WRITEFUNCTION, write_reply);
    set(CURLOPT_WRITEDATA, this);
    configure_method();
    for (const auto& line : request->headers) add_header(line.c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
  }

  void conclude(CURLcode code) {
    if (code != CURLE_OK && !sent && !lacking) lacking = resource_behind(code);
    if (code != CURLE_OK && !sent && lacking) {
      reply.reach = Reach::kExhausted;
      reply.error = exhausted(*lacking, "cannot open a connection").what();
      return;
    }
    // A BE can refuse a load after reading only its headers, and close the connection while the body is still being
    // sent. Its reply is valid then.
    if (code != CURLE_OK && (code != CURLE_SEND_ERROR || reply.body.empty())) {
      reply.reach = sent ? Reach::kUnanswered : reach_before_sending(code);
      reply.error = error[0] != '\0' ? error.data() : curl_easy_strerror(code);
      if (code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_SEND_FAIL_REWIND)
        reply.error = "the connection was closed";
      return;
    }
    long status = 0;
    char* location = nullptr;
    curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(easy.get(), CURLINFO_REDIRECT_URL, &location);
    reply.status = static_cast<int>(status);
    if (location != nullptr) reply.location = location;
  }
};

HttpMulti::HttpMulti(const Config& config) : config_(config), multi_(new_multi()) {}

HttpMulti::~HttpMulti() {
  for (const auto& [easy, transfer] : active_) curl_multi_remove_handle(multi_, easy);
  active_.clear();
  curl_multi_cleanup(multi_);
}

void HttpMulti::send(const HttpRequest& request, std::function<void(HttpReply)> done) {
  auto& transfer = queued_.emplace_back(std::make_unique<Transfer>());
  transfer->request = &request;
  transfer->done = std::move(done);
}

void HttpMulti::limit_requests(size_t requests, size_t connections) {
  most_active_ = requests;
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, static_cast<long>(connections));
  // At this limit, libcurl closes an idle connection before it opens another.
  curl_multi_setopt(multi_, CURLMOPT_MAX_TOTAL_CONNECTIONS, static_cast<long>(connections));
}

/// Nothing of the request has been sent. It waits for the connection of one of those that are running.
void HttpMulti::queue_again_with_fewer(Transfer& failed) {
  const size_t requests = std::clamp<size_t>(active_.size(), 1, most_active_);
  limit_requests(requests, requests);
  lowered_until_ = std::chrono::steady_clock::now() + kLoweredFor;
  send(*failed.request, std::move(failed.done));
}

void HttpMulti::start_queued() {
  const size_t usual = config_.max_requests_in_flight;
  if (most_active_ != usual && std::chrono::steady_clock::now() >= lowered_until_)
    limit_requests(usual, kConnectionsPerRequest * usual);
  while (!queued_.empty() && active_.size() < most_active_) {
    queued_.front()->alone = most_active_ == 1 && lowered_until_ > std::chrono::steady_clock::now();
    queued_.front()->configure(config_);
    CURL* easy = queued_.front()->easy.get();
    active_.emplace(easy, std::move(queued_.front()));
    queued_.pop_front();
    if (curl_multi_add_handle(multi_, easy) != CURLM_OK) throw std::bad_alloc();
  }
}

void HttpMulti::poll(Duration limit) {
  start_queued();
  curl_multi_poll(multi_, nullptr, 0, static_cast<int>(limit.count()), nullptr);
  int count = 0;
  curl_multi_perform(multi_, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    const auto transfer = std::move(active_.extract(message->easy_handle).mapped());
    transfer->conclude(message->data.result);
    curl_multi_remove_handle(multi_, transfer->easy.get());
    if (transfer->reply.reach == Reach::kExhausted && !transfer->alone) {
      queue_again_with_fewer(*transfer);
    } else {
      transfer->done(std::move(transfer->reply));
    }
  }
}

void HttpMulti::wake() { curl_multi_wakeup(multi_); }

}  // namespace starsink::transport
