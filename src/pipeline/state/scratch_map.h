#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/descriptor.h"

namespace starsink::pipeline {

/// Maps bytes to bytes. It keeps every version of a value, and moves to unnamed files when it outgrows its memory.
/// Calls throw kIo if the disk fails.
class ScratchMap {
 public:
  /// An empty `directory` means $TMPDIR, or else /var/tmp.
  ScratchMap(size_t memory_limit, std::string directory);

  /// The result is valid until the next call.
  std::optional<std::string_view> find(std::string_view key);
  void put(std::string_view key, std::string_view value);
  /// The size of all that has been put. It also marks a point for `any_since`.
  [[nodiscard]] uint64_t size() const { return log_.size(); }
  /// Whether `test` holds for any key and value that was put after the mark. `test` may call `find`.
  bool any_since(uint64_t mark, const std::function<bool(std::string_view key, std::string_view value)>& test);
  /// Moves everything to disk.
  void release_memory();

 private:
  /// Bytes of which the first `on_disk_` are in a file, and the rest in memory.
  class Bytes {
   public:
    explicit Bytes(std::string directory) : directory_(std::move(directory)) {}

    [[nodiscard]] uint64_t size() const { return on_disk_ + tail_.size(); }
    [[nodiscard]] size_t in_memory() const { return tail_.size(); }
    void append(std::string_view bytes) { tail_ += bytes; }
    /// Fills an empty object with zeros.
    void fill(uint64_t size, bool on_disk);
    /// The range must lie wholly on disk or wholly in memory.
    void read(uint64_t offset, void* out, size_t size) const;
    void write(uint64_t offset, const void* bytes, size_t size);
    void move_to_disk();

   private:
    void open();
    void write_file(uint64_t offset, std::string_view bytes);
    [[noreturn]] void fail(int error) const;

    std::string directory_;
    std::unique_ptr<Descriptor> file_;
    uint64_t on_disk_ = 0;
    std::string tail_;
  };
  struct Bucket {
    uint64_t hash = 0;
    uint64_t record = 0;  ///< One more than the record's offset in the log, or 0 if the bucket is free.
  };

  /// Returns the index of the key's bucket and its record, or of a free bucket and 0. A record is left in `record_`.
  std::pair<uint64_t, uint64_t> probe(std::string_view key, uint64_t hash);
  /// Returns the key and the value, as views of `buffer`.
  std::pair<std::string_view, std::string_view> read_record(uint64_t offset, std::string& buffer) const;
  void grow();

  size_t memory_limit_;
  const std::string directory_;
  Bytes log_;
  Bytes index_;
  uint64_t buckets_ = 0;
  uint64_t keys_ = 0;
  std::string record_;
};

}  // namespace starsink::pipeline
