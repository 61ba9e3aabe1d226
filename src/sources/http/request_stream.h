#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "sources/record_stream.h"

namespace starsink::sources::http {

/// Writes request bodies to one subtask. Each body is one source transaction, whatever markers it contains.
class RequestStream final : private ManualStream {
 public:
  RequestStream(SourceContext& context, size_t subtask);

  /// An empty `partition` stands for requests that have none. Under exactly-once, a named partition must be claimed
  /// and needs a position.
  ///
  /// A bad body throws kBadData with the line and the reason, and `done` is not called. If only the server rejects the
  /// body, `done` gets kBadData. In both cases nothing is stored, not even the position, and nothing goes to the
  /// dead-letter file. After any error the stream can take the next body, unless the subtask has failed. Either
  /// error is a JobFault if the body may be good.
  void submit(std::string_view partition, std::string_view body, std::optional<Position> position, Completion done);
  /// Reads a body and throws as `submit` does, but stores nothing and changes no table. The body's tables are looked
  /// up, which names the progress database.
  void rehearse(std::string_view body);

 private:
  enum class Pass {
    kReal,
    kTrial,      ///< Changes no table, and leaves out the changes that need that.
    kForServer,  ///< Likewise, and also leaves out the rows that may build on those, or are bad only without them.
  };

  /// Throws if the body would be refused after it has changed a table.
  void check_before_ddl(std::string_view body);
  /// Writes the body into a new transaction, which is dropped if this throws.
  void read(std::string_view partition, std::string_view body, Pass pass);
  void note_ddl_for(const SourceTable& table);
  void write_records(std::string_view body);
  void on_change(const Change& change) override;
  void on_ddl(const Ddl& ddl) override;

  Pass pass_ = Pass::kReal;
  // What the trial has found to need DDL.
  bool needs_ddl_ = false;
  bool alters_table_ = false;  ///< Some of it is for a table that exists.
  std::set<uint64_t> shapes_needing_ddl_;
  std::set<std::string> tables_needing_ddl_;
};

}  // namespace starsink::sources::http
