#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/format.h"
#include "starsink/error.h"
#include "starsink/hooks.h"
#include "starsink/writer.h"

/// What a source and the pipeline know of each other. A source finds records, and the pipeline decodes and writes them.
namespace starsink::sources {

/// A framer's record, or a broker's. The source may give two fields its own meaning. `line` is a place for messages,
/// which `StreamOptions::describe` puts into words. `end` is the position just after the record, such as Kafka's
/// offset + 1: above 0, and rising through a stream, across files too.
using Record = formats::Record;

enum class StreamKind {
  /// Files or a pipe. The format ends transactions. The partitions of `events` become "<partition>/<number>" and are
  /// spread over all lanes, so no other thread may be using any lane.
  ///
  /// Under exactly-once the stream claims each partition when it first needs it, and skips what is already stored: the
  /// source always reads from the start. wal2json goes by commit LSN, under the partition name kLsnPartition whatever
  /// `partition` says, and uses neither `note` nor `on_resume`. Other formats go by `Record::end`.
  kFile,
  /// A dead-letter file that is fed back: JSON lines whatever the pipeline's format. Otherwise like kFile.
  kDeadLetters,
  /// A broker's partition. The format ends transactions, and positions are `Record::end`. A record without rows
  /// moves the position too. Under exactly-once, `Lane::claim` the partition first.
  kLog,
  /// The format's markers are ignored, and the source calls `Stream::end`. Under exactly-once, claim it first.
  kByHand,
};

inline constexpr std::string_view kLsnPartition = "wal2json";

struct StreamOptions {
  StreamKind kind = StreamKind::kFile;
  /// The input may fall silent without ending: a pipe or a followed file. A kLog stream always may.
  bool endless = false;
  std::string partition;  ///< The name under which its position is stored.
  /// Words for a `Record::line`, such as "changes.ndjson:17". Called from any thread, also after the stream and the
  /// source are gone, so it must own what it uses.
  std::function<std::string(uint64_t place)> describe;

  // For kFile and kDeadLetters under exactly-once.

  /// The note to store with a position: a fingerprint of the input up to `offset`, the `end` of the record being
  /// written or of the one before it. Called for every transaction; up to 15 bytes cost no allocation.
  std::function<std::string(uint64_t offset)> note;
  /// Tells of a stored position before anything is skipped up to it, once for each partition that has one. Throw if
  /// the input is not the one that the note describes, here or on getting there.
  std::function<void(const std::string& partition, const Position& stored)> on_resume;
};

/// An ordered run of records, with a decoder and transaction state of its own. It belongs to its lane's thread.
/// Destroying it drops its open transactions, silently; those that have ended still commit.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Call before each file's first record; `path` is empty for a pipe. A CSV header is read anew, while an open
  /// transaction goes on.
  virtual void begin_file(const std::string& path) = 0;
  /// Blocks while the buffer is full. A bad record goes to the dead-letter file, or throws kBadData with its place;
  /// after any exception, destroy the stream.
  virtual void write(const Record& record) = 0;
  /// A Debezium delete waits for the next record, which may make it half of a key change; its position waits too. A
  /// source that has no more records at hand calls `idle` now and then, which writes one that has waited long enough.
  virtual void idle() = 0;
  /// Writes such a delete at once: for a source that is stopping and cannot read it again.
  virtual void stop_waiting() = 0;
  /// kByHand only: ends the transaction, which may be empty.
  virtual void end(std::optional<Position> position, Completion done) = 0;
  /// The input has ended by itself, rather than by a signal. Throws kBadData, naming the transaction that is open.
  virtual void finish() = 0;

  [[nodiscard]] virtual bool in_transaction() const = 0;
  /// kLog only, from any thread: the `Record::end` up to which all is visible, or 0. Poll it to commit offsets.
  [[nodiscard]] virtual uint64_t visible_offset() const = 0;
};

/// One subtask's entrance. A lane and its streams are for one thread at a time, except where it says "any thread".
class Lane {
 public:
  virtual ~Lane() = default;

  /// At most one stream a partition at a time. Destroy streams before `Source::run` returns.
  virtual std::unique_ptr<Stream> open(StreamOptions options) = 0;

  /// Writes a whole body in the pipeline's format as one source transaction, whatever markers it holds. An empty
  /// `partition` is the lane's anonymous one; under exactly-once a named one must be claimed, and needs a position.
  /// A bad body throws kBadData with line and reason, stores nothing, and leaves the lane usable; `done` is then not
  /// called. If only the server rejects it, `done` gets kBadData and the position is not stored. Neither case goes to
  /// the dead-letter file. kConfig, such as a missing table, leaves the lane usable too, unless `throw_if_failed`
  /// throws.
  virtual void submit(std::string_view partition, std::string_view body, std::optional<Position> position,
                      Completion done) = 0;

  /// Reads a body as `submit` does, and throws as it does, but stores nothing and changes no table. It shows the sink
  /// the body's database, which a claim needs.
  virtual void rehearse(std::string_view body) = 0;

  // Exactly-once, as in Writer. A claim throws kConfig, naming `sink.database`, if no database is known yet.

  virtual std::vector<std::optional<Position>> claim(const std::vector<std::string>& partitions,
                                                     std::function<bool(const std::string&)> still_assigned = {}) = 0;
  /// Commits the partition's ended transactions and forgets its open one, also under at-least-once. Afterwards its
  /// stream's `visible_offset` is final, and the stream may only be destroyed.
  virtual void release(const std::string& partition) = 0;
  virtual void retire_unlisted(std::function<bool(const std::string&)> listed) = 0;

  // From any thread, as in Writer.

  virtual void flush() = 0;
  virtual void request_flush() = 0;
  /// The share of the buffer in use. Never blocks; writing does, at 1.
  [[nodiscard]] virtual double buffer_use() const = 0;
  /// An idle source calls this now and then, so that a failed subtask ends the run.
  virtual void throw_if_failed() const = 0;
};

/// The pipeline, as a source sees it. Safe from any thread.
class Host {
 public:
  virtual ~Host() = default;

  [[nodiscard]] virtual size_t lane_count() const = 0;
  virtual Lane& lane(size_t index) = 0;
  /// The same partition gets the same lane every time.
  [[nodiscard]] virtual size_t lane_index(std::string_view partition) = 0;
  /// Whether some subtask is waiting out a server failure. It takes a lock or two: not for every record.
  [[nodiscard]] virtual bool retrying() const = 0;

  virtual void log(LogLevel level, std::string_view message) = 0;
  /// For /readyz: the source is open, listening or in its group.
  virtual void set_ready(bool ready) = 0;
  /// How far a partition is behind, in records for Kafka and bytes for a file; nullopt removes the gauge.
  virtual void set_lag(const std::string& partition, std::optional<uint64_t> lag) = 0;
};

class Source {
 public:
  virtual ~Source() = default;

  /// Reads until the input ends, `stop` is called, or an error is thrown. The caller then commits every transaction
  /// that has ended; a source that must hear of that first, to reply or to commit offsets, flushes its lanes itself.
  virtual void run(Host& host) = 0;
  /// Makes `run` return soon, even if it has not started yet. Safe from any thread, and more than once.
  virtual void stop() = 0;
};

}  // namespace starsink::sources
