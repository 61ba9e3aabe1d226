#pragma once

#include <optional>
#include <set>
#include <string_view>

#include "formats/framing/framer.h"
#include "pipeline/streams/decoding_stream.h"

namespace starsink::pipeline {

/// A stream whose source ends its transactions, whatever markers the records hold.
class ManualStream : public DecodingStream {
 public:
  ManualStream(Subtask& home, sources::StreamOptions options);

  void end(std::optional<Position> position, Completion done) override;

 protected:
  /// Leaves it to the subclass to give the stream a slot.
  ManualStream(Subtask& home, sources::StreamOptions options, bool ordered);

  std::optional<PartitionState> own_slot_;

 private:
  void on_begin(std::optional<uint64_t> /*position*/) override {}
  void on_abort() override {}
  void end_at(uint64_t /*offset*/, std::optional<uint64_t> /*lsn*/) override {}
  void divert(const std::string& reason, const std::string& line) override;
};

/// Writes bodies that have nothing to do with each other, each as one transaction. See sources::Lane::submit.
class RequestStream final : private ManualStream {
 public:
  explicit RequestStream(Subtask& home);

  void submit(std::string_view partition, std::string_view body, std::optional<Position> position, Completion done);
  void rehearse(std::string_view body);

 private:
  /// Writes the body into a new transaction, which is dropped if this throws. A trial changes no table.
  void read(std::string_view partition, std::string_view body, bool trial);
  void write_records(formats::Framer& framer);
  void on_change(const Change& change) override;
  void on_ddl(const Ddl& ddl) override;

  // What a trial has found to need DDL.
  std::set<uint64_t> held_shapes_;
  bool held_statement_ = false;
};

}  // namespace starsink::pipeline
