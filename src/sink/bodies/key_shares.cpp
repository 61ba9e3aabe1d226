#include "sink/bodies/key_shares.h"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/descriptor.h"
#include "base/nameless_file.h"
#include "sink/bodies/deduplicator.h"

namespace starsink::sink {
namespace {

constexpr size_t kRowsPerPiece = 4096;
/// How many rows wait to be written, in all shares together.
constexpr size_t kMostWaitingRows = size_t{1} << 16;

/// An array of KeyedRow in an unnamed file.
class KeyedRowFile {
 public:
  explicit KeyedRowFile(const std::string& directory)
      : directory_(spill_directory(directory)), descriptor_(open_nameless(directory_)) {
    if (descriptor_.get() < 0) throw spill_failure(directory_, errno);
  }

  void write(size_t at, std::span<const KeyedRow> rows) const {
    check(write_all_at(descriptor_.get(), at * sizeof(KeyedRow), std::as_bytes(rows)));
  }
  void read(size_t at, std::span<KeyedRow> rows) const {
    check(read_all_at(descriptor_.get(), at * sizeof(KeyedRow), std::as_writable_bytes(rows)));
  }

 private:
  void check(int error) const {
    if (error != 0) throw spill_failure(directory_, error);
  }

  std::string directory_;
  Descriptor descriptor_;
};

/// Passes on all rows in order, a few thousand at a time.
void visit_in_pieces(std::span<const EntryRun> runs, const std::function<void()>& trim,
                     const std::function<void(std::span<const KeyedRow>)>& take) {
  std::vector<KeyedRow> piece;
  for (RowCursor cursor(runs); !cursor.done();) {
    piece.clear();
    for (; !cursor.done() && piece.size() < kRowsPerPiece; cursor.next())
      piece.emplace_back(cursor.row(), cursor.index());
    trim();
    take(piece);
  }
}

}  // namespace

void visit_by_share(std::span<const EntryRun> runs, size_t share_count, const std::string& directory,
                    const std::function<void()>& trim, const ShareVisitor& visitor) {
  if (share_count == 1) {
    visitor.begin_share();
    return visit_in_pieces(runs, trim, visitor.take);
  }
  // The low half of a hash is left for the visitor's hash table.
  const auto share_of = [&](const KeyedRow& row) { return (row.key.hash() >> 32) * share_count >> 32; };
  std::vector<size_t> starts(share_count + 1);
  visit_in_pieces(runs, trim, [&](std::span<const KeyedRow> rows) {
    for (const KeyedRow& row : rows) ++starts[share_of(row) + 1];
  });
  for (size_t share = 0; share < share_count; ++share) starts[share + 1] += starts[share];

  const KeyedRowFile file(directory);
  std::vector<size_t> ends = starts;
  std::vector<std::vector<KeyedRow>> waiting(share_count);
  const size_t most_waiting = std::max<size_t>(kMostWaitingRows / share_count, 1);
  const auto write_share = [&](size_t share) {
    file.write(ends[share], waiting[share]);
    ends[share] += waiting[share].size();
    waiting[share].clear();
  };
  for (auto& rows : waiting) rows.reserve(most_waiting);
  visit_in_pieces(runs, trim, [&](std::span<const KeyedRow> rows) {
    for (const KeyedRow& row : rows) {
      const size_t share = share_of(row);
      waiting[share].push_back(row);
      if (waiting[share].size() == most_waiting) write_share(share);
    }
  });
  for (size_t share = 0; share < share_count; ++share) write_share(share);
  waiting.clear();

  std::vector<KeyedRow> piece;
  for (size_t share = 0; share < share_count; ++share) {
    visitor.begin_share();
    for (size_t at = starts[share]; at < ends[share]; at += piece.size()) {
      piece.resize(std::min(kRowsPerPiece, ends[share] - at));
      file.read(at, piece);
      visitor.take(piece);
    }
  }
}

}  // namespace starsink::sink
