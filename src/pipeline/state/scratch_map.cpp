#include "pipeline/state/scratch_map.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/nameless_file.h"
#include "base/resources.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::pipeline {
namespace {

constexpr uint64_t kFirstBuckets = 256;

struct ScratchHeader {
  uint64_t key_size = 0;
  uint64_t value_size = 0;
};

}  // namespace

void ScratchMap::Bytes::open() {
  if (file_) return;
  directory_ = spill_directory(directory_);
  const int number = open_nameless(directory_);
  if (number < 0) fail(errno);
  file_ = std::make_unique<Descriptor>(number);
}

void ScratchMap::Bytes::fail(int error) const {
  throw_if_lacking(error, "the keys of recent rows outgrew their memory, and cannot spill");
  throw Error(ErrorKind::kIo, fmt::format("the keys of recent rows outgrew their memory, and cannot spill to {}: {}; "
                                          "make room there, or name another sink.spill-directory",
                                          printable(directory_), std::generic_category().message(error)));
}

void ScratchMap::Bytes::fill(uint64_t size, bool on_disk) {
  if (!on_disk) return tail_.resize(size);
  open();
  if (::ftruncate(file_->get(), static_cast<off_t>(size)) != 0) fail(errno);
  on_disk_ = size;
}

void ScratchMap::Bytes::read(uint64_t offset, void* out, size_t size) const {
  if (offset >= on_disk_) {
    std::memcpy(out, tail_.data() + (offset - on_disk_), size);
    return;
  }
  if (const int error = read_all_at(file_->get(), offset, {static_cast<std::byte*>(out), size}); error != 0)
    fail(error);
}

void ScratchMap::Bytes::write(uint64_t offset, const void* bytes, size_t size) {
  if (offset < on_disk_) return write_file(offset, {static_cast<const char*>(bytes), size});
  std::memcpy(tail_.data() + (offset - on_disk_), bytes, size);
}

void ScratchMap::Bytes::write_file(uint64_t offset, std::string_view bytes) {
  if (const int error = write_all_at(file_->get(), offset, std::as_bytes(std::span(bytes))); error != 0) fail(error);
}

void ScratchMap::Bytes::move_to_disk() {
  if (tail_.empty()) return;
  open();
  write_file(on_disk_, tail_);
  on_disk_ += tail_.size();
  std::string().swap(tail_);
}

ScratchMap::ScratchMap(size_t memory_limit, std::string directory)
    : memory_limit_(memory_limit), directory_(std::move(directory)), log_(directory_), index_(directory_) {
  grow();
}

std::pair<std::string_view, std::string_view> ScratchMap::read_record(uint64_t offset, std::string& buffer) const {
  ScratchHeader header;
  log_.read(offset, &header, sizeof header);
  buffer.resize(header.key_size + header.value_size);
  log_.read(offset + sizeof header, buffer.data(), buffer.size());
  const std::string_view both = buffer;
  return {both.substr(0, header.key_size), both.substr(header.key_size)};
}

std::pair<uint64_t, uint64_t> ScratchMap::probe(std::string_view key, uint64_t hash) {
  for (uint64_t at = hash & (buckets_ - 1);; at = (at + 1) & (buckets_ - 1)) {
    Bucket bucket;
    index_.read(at * sizeof bucket, &bucket, sizeof bucket);
    if (bucket.record == 0 || (bucket.hash == hash && read_record(bucket.record - 1, record_).first == key))
      return {at, bucket.record};
  }
}

std::optional<std::string_view> ScratchMap::find(std::string_view key) {
  if (probe(key, std::hash<std::string_view>()(key)).second == 0) return std::nullopt;
  return std::string_view(record_).substr(key.size());
}

void ScratchMap::put(std::string_view key, std::string_view value) {
  if (2 * keys_ >= buckets_) grow();
  const Bucket bucket{std::hash<std::string_view>()(key), log_.size() + 1};
  const auto [at, earlier] = probe(key, bucket.hash);
  const ScratchHeader header{key.size(), value.size()};
  log_.append({reinterpret_cast<const char*>(&header), sizeof header});
  log_.append(key);
  log_.append(value);
  index_.write(at * sizeof bucket, &bucket, sizeof bucket);
  if (earlier == 0) ++keys_;
  if (log_.in_memory() > memory_limit_ / 2) log_.move_to_disk();
}

void ScratchMap::grow() {
  const uint64_t count = std::max(kFirstBuckets, 4 * buckets_);
  Bytes larger(directory_);
  larger.fill(count * sizeof(Bucket), count * sizeof(Bucket) > memory_limit_ / 2);
  std::array<Bucket, kFirstBuckets> moving;
  for (uint64_t first = 0; first < buckets_; first += moving.size()) {
    index_.read(first * sizeof(Bucket), moving.data(), sizeof moving);
    for (const Bucket& bucket : moving) {
      if (bucket.record == 0) continue;
      for (uint64_t at = bucket.hash & (count - 1);; at = (at + 1) & (count - 1)) {
        Bucket there;
        larger.read(at * sizeof there, &there, sizeof there);
        if (there.record != 0) continue;
        larger.write(at * sizeof bucket, &bucket, sizeof bucket);
        break;
      }
    }
  }
  std::swap(index_, larger);
  buckets_ = count;
}

bool ScratchMap::any_since(uint64_t mark, const std::function<bool(std::string_view, std::string_view)>& test) {
  std::string buffer;
  for (uint64_t offset = mark; offset < log_.size(); offset += sizeof(ScratchHeader) + buffer.size()) {
    const auto [key, value] = read_record(offset, buffer);
    if (test(key, value)) return true;
  }
  return false;
}

void ScratchMap::release_memory() {
  constexpr size_t kLeastMemory = 4096;
  memory_limit_ = kLeastMemory;
  log_.move_to_disk();
  index_.move_to_disk();
}

}  // namespace starsink::pipeline
