#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <future>
#include <memory>
#include <utility>

#include "base/text.h"
#include "contenders.h"
#include "http_client.h"

namespace starsink::bench {
namespace {

/// One thread fills a set of buffers while another sends the other set under one label.
class Floor {
 public:
  explicit Floor(const Job& job)
      : front_end_("http://" + job.text("load-url")),
        tables_(job.tables()),
        rounds_per_batch_(static_cast<size_t>(job.number("batch-mb", 64) * 1e6) / kRowSize / tables_.size()),
        filling_(new_buffers()),
        sending_(new_buffers()) {}

  uint64_t write(Seconds duration) {
    const auto end = Clock::now() + duration;
    std::future<void> sent;
    uint64_t rows = 0;
    do {
      fill();
      rows += rounds_per_batch_ * tables_.size();
      if (sent.valid()) sent.get();
      std::swap(filling_, sending_);
      sent = std::async(std::launch::async, &Floor::send, this);
    } while (Clock::now() < end);
    sent.get();
    return rows;
  }

 private:
  struct Buffer {
    std::unique_ptr<char[], decltype(&std::free)> bytes{nullptr, std::free};
    size_t size = 0;
  };

  /// Allocates the buffers in huge pages, as the library does.
  [[nodiscard]] std::vector<Buffer> new_buffers() const {
    constexpr size_t kPage = size_t{2} << 20;
    const size_t room = (rounds_per_batch_ * 2 * kRowSize / kPage + 1) * kPage;
    std::vector<Buffer> buffers(tables_.size());
    for (auto& buffer : buffers) {
      buffer.bytes.reset(static_cast<char*>(std::aligned_alloc(kPage, room)));
      if (!buffer.bytes) throw std::bad_alloc();
      madvise(buffer.bytes.get(), room, MADV_HUGEPAGE);
    }
    return buffers;
  }

  void fill() {
    for (size_t round = 0; round < rounds_per_batch_; ++round) {
      for (auto& buffer : filling_) {
        const std::string_view row = rows_.next();
        std::memcpy(&buffer.bytes[buffer.size], row.data(), row.size());
        buffer.size += row.size() + 1;
        buffer.bytes[buffer.size - 1] = '\n';
      }
    }
  }

  void send() {
    const std::string label = fmt::format("floor-{}", ++labels_);
    const std::vector<std::string> headers{"label: " + label, fmt::format("db: {}", kDatabase),
                                           "transaction_type: multi", "format: json"};
    expect("OK", http_.send("POST", front_end_ + "/api/transaction/begin", headers));
    for (size_t index = 0; index < tables_.size(); ++index) {
      auto load_headers = headers;
      load_headers.push_back("table: " + tables_[index].table);
      const std::string back_end = http_.send("PUT", front_end_ + "/api/transaction/load", load_headers).location;
      Buffer& buffer = sending_[index];
      expect("OK", http_.send("PUT", back_end, load_headers, {buffer.bytes.get(), std::exchange(buffer.size, 0)}));
    }
    expect("OK", http_.send("POST", front_end_ + "/api/transaction/commit", headers));
    expect("VISIBLE",
           http_.send("GET", fmt::format("{}/api/{}/get_load_state?label={}", front_end_, kDatabase, label), {}));
  }

  static void expect(std::string_view word, const HttpClient::Reply& reply) {
    if (!contains(reply.body, word)) throw std::runtime_error("the server said " + reply.body);
  }

  std::string front_end_;
  std::vector<TableName> tables_;
  size_t rounds_per_batch_;
  std::vector<Buffer> filling_;
  std::vector<Buffer> sending_;
  Rows rows_{kRowSize};
  HttpClient http_;
  uint64_t labels_ = 0;
};

}  // namespace

Figures run_floor(const Job& job) {
  Floor floor(job);
  return job.measure([&](Seconds duration) { return floor.write(duration); });
}

}  // namespace starsink::bench
