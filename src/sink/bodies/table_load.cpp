#include "sink/bodies/table_load.h"

#include <lz4frame.h>
#include <zstd.h>

#include <memory>
#include <new>

#include "base/assertion.h"

namespace starsink::sink {
namespace {

/// A BE holds a JSON body whole in memory.
constexpr size_t kBodyBytes = size_t{32} << 20;

/// Compresses the pieces into exactly one frame, because the server drops whatever follows the first frame.
std::string compress(Compression codec, std::span<const std::string_view> pieces) {
  size_t size = 0;
  for (const auto piece : pieces) size += piece.size();
  std::string plain;
  plain.reserve(size);
  for (const auto piece : pieces) plain += piece;

  LZ4F_preferences_t lz4{};
  lz4.frameInfo.contentSize = size;
  const bool is_lz4 = codec == Compression::kLz4;
  const size_t room = is_lz4 ? LZ4F_compressFrameBound(size, &lz4) : ZSTD_compressBound(size);
  const auto frame = std::make_unique_for_overwrite<char[]>(room);
  const size_t result = is_lz4 ? LZ4F_compressFrame(frame.get(), room, plain.data(), size, &lz4)
                               : ZSTD_compress(frame.get(), room, plain.data(), size, 1);
  // With room for the worst case, only an allocation can fail.
  if ((is_lz4 ? LZ4F_isError(result) : ZSTD_isError(result)) != 0) throw std::bad_alloc();
  return {frame.get(), result};
}

}  // namespace

TableLoad::TableLoad(const TableRows& rows, std::span<const EntryRun> runs, const SchemaRef& schema,
                     const LoadResources& resources, bool may_carry_numbers)
    : resources_(resources),
      runs_(runs),
      selection_(resources.deduplicator.select(runs, *rows.table, *schema, resources.spilled, resources.trim)),
      plan_(rows, runs, schema, selection_, resources.dictionary, resources.trim, resources.session.context.config,
            may_carry_numbers),
      cursor_(runs),
      rows_left_(selection_.selected) {
  STARSINK_ASSERT(rows_left_ > 0);
  table = name().table;
  headers = plan_.headers(resources.session.context.config);
}

RowCursor TableLoad::cursor_at(size_t selected_index) const {
  const bool goes_on = selected_index >= rewound_index_;
  RowCursor cursor = goes_on ? rewound_ : RowCursor(runs_);
  if (goes_on) selected_index -= rewound_index_;
  while (!selection_.sends(cursor.index()) || selected_index-- > 0) cursor.next();
  return cursor;
}

const Entry& TableLoad::selected_row(size_t index) const { return cursor_at(index).row(); }

void TableLoad::rewind(size_t first, size_t end) {
  STARSINK_ASSERT(first < end && end <= selection_.selected);
  state = State::kUnsent;
  cursor_ = rewound_ = cursor_at(first);
  rewound_index_ = first;
  rows_left_ = end - first;
  rewriter_.reset();
  queued_bodies_.clear();
}

Task<bool> TableLoad::has_number_at_stake() {
  // In a primary-key table, only a row with a history can have come from another key.
  const bool asks_all = plan_.schema->model == TableModel::kUniqueKey;
  RowRewriter rewriter(plan_, selection_, resources_.session, resources_.copy_budget);
  try {
    for (RowCursor cursor(runs_); !cursor.done();) {
      for (; !cursor.done() && !rewriter.full(); cursor.next()) {
        if (selection_.sends(cursor.index()) && (asks_all || selection_.predecessors.contains(&cursor.row())))
          rewriter.add(cursor.row(), cursor.txn());
      }
      const bool found = co_await rewriter.has_number_at_stake();
      if (found) co_return true;
      resources_.trim();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData) throw;
    co_return true;  // The load will fail on the same row.
  }
  co_return false;
}

Task<std::vector<BadRow>> TableLoad::find_rowless_updates() {
  std::unordered_set<const Entry*> found;
  RowRewriter rewriter(plan_, selection_, resources_.session, resources_.copy_budget);
  for (RowCursor cursor(runs_); !plan_.all_verbatim && !cursor.done();) {
    for (; !cursor.done() && !rewriter.full(); cursor.next()) {
      if (!selection_.sends(cursor.index()) || plan_.verbatim(cursor.row())) continue;
      try {
        rewriter.add(cursor.row(), cursor.txn());
      } catch (const Error&) {
        // The row has another fault, which its load will report.
      }
    }
    co_await rewriter.find_rowless_updates(found);
    resources_.trim();
  }
  std::vector<BadRow> rows;
  for (RowCursor cursor(runs_); rows.size() < found.size(); cursor.next()) {
    if (found.contains(&cursor.row())) rows.push_back({&cursor.row(), cursor.txn()});
  }
  co_return rows;
}

/// Takes rows until they fill `budget` or the rewriter, or until the next row is large and needs no rewriting. Returns
/// the bytes of the rows that need no rewriting.
size_t TableLoad::gather(size_t budget, bool& at_large_row) {
  size_t size = 0;
  size_t rewritten = 0;
  std::string_view piece;
  const auto end_piece = [&] {
    if (!piece.empty()) pieces_.emplace_back(piece.data(), piece.size());
  };
  // Local copies are faster than members in this loop, which runs for every row.
  RowCursor cursor = cursor_;
  size_t rows_left = rows_left_;
  const bool all_verbatim = plan_.all_verbatim;
  for (; rows_left > 0 && size + rewritten < budget; cursor.next()) {
    if (!selection_.sends(cursor.index())) continue;
    if (all_verbatim || plan_.verbatim(cursor.row())) [[likely]] {
      const std::string_view text = cursor.text();
      if (text.size() > kLargeRowBytes) [[unlikely]] {
        at_large_row = true;
        break;
      }
      if (text.data() == piece.data() + piece.size()) {
        piece = {piece.data(), piece.size() + text.size()};
      } else {
        end_piece();
        piece = text;
      }
      size += text.size();
    } else {
      if (!rewriter_) rewriter_.emplace(plan_, selection_, resources_.session, resources_.copy_budget);
      if (rewriter_->full()) break;
      rewriter_->add(cursor.row(), cursor.txn());
      rewritten += cursor.row().text_size;
    }
    --rows_left;
  }
  end_piece();
  cursor_ = cursor;
  rows_left_ = rows_left;
  return size;
}

/// Puts the next body's rows into `pieces_` and `built_`, and returns the number of bytes in `pieces_`.
Task<size_t> TableLoad::fill_body(size_t budget) {
  size_t size = 0;
  bool at_large_row = false;
  while (has_rows_left() && size + built_.size() < budget && !at_large_row && queued_bodies_.empty()) {
    if (!rewriter_ || !rewriter_->is_writing()) size += gather(budget - size - built_.size(), at_large_row);
    if (rewriter_) co_await rewriter_->write(built_, queued_bodies_);
  }
  if (size + built_.size() > 0) co_return size;
  if (queued_bodies_.empty()) {
    size = pieces_.emplace_back(cursor_.text()).size();
    cursor_.next();
    --rows_left_;
  } else {
    built_ = std::move(queued_bodies_.front());
    queued_bodies_.pop_front();
  }
  co_return size;
}

Task<starrocks::Body> TableLoad::next_body() {
  resources_.trim();
  resources_.spare_pieces.give(std::exchange(pieces_, {}));
  built_ = std::string();
  if (!has_rows_left() && queued_bodies_.empty()) co_return starrocks::Body();

  const Compression codec = resources_.session.context.config.compression;
  const bool takes_memory = resources_.spilled || !plan_.all_verbatim || codec != Compression::kNone;
  const size_t budget = takes_memory ? resources_.copy_budget : kBodyBytes;
  pieces_ = resources_.spare_pieces.take();
  const size_t size = co_await fill_body(budget);
  // Rewritten rows can go last. A keyed table has one row for each key, and an aggregate table's rows are either all
  // rewritten or all verbatim.
  if (!built_.empty()) pieces_.emplace_back(built_);
  // An empty body would be taken for the end of the rows.
  STARSINK_ASSERT(size + built_.size() > 0);
  bytes_ += size + built_.size();

  if (codec != Compression::kNone) {
    built_ = compress(codec, pieces_);
    pieces_.assign(1, built_);
  }
  co_return starrocks::Body(pieces_);
}

}  // namespace starsink::sink
