#include "pipeline/streams/manual_stream.h"

#include <fmt/format.h>

#include <utility>

#include "pipeline/streams/format_options.h"

namespace starsink::pipeline {
namespace {

/// No client can send a name with a space at its start.
constexpr std::string_view kAnonymousPartition = " requests";

/// Options under which markers may be there or not.
formats::DecoderOptions manual_decoding(const config::Settings& settings) {
  formats::DecoderOptions decoding = formats::decoder_options(settings);
  const bool events = formats::format_of(settings).markers_are_opt_in;
  decoding.transactions = events ? formats::Transactions::kMarked : formats::Transactions::kPerRow;
  return decoding;
}

std::optional<formats::Record> next_record(formats::Framer& framer) {
  try {
    return framer.next();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("line {}: {}", framer.line(), error.what()));
  }
}

}  // namespace

ManualStream::ManualStream(Subtask& home, sources::StreamOptions options, bool ordered)
    : DecodingStream(home, std::move(options), manual_decoding(home.job().settings()), ordered) {}

ManualStream::ManualStream(Subtask& home, sources::StreamOptions options)
    : ManualStream(home, std::move(options), true) {
  slot_ = &own_slot_.emplace(home, options_.partition);
  publish_rules(*slot_);
}

void ManualStream::end(std::optional<Position> position, Completion done) {
  stop_waiting();
  slot_->end(std::move(position), std::move(done));
}

void ManualStream::divert(const std::string& reason, const std::string& line) {
  if (!slot_->began_at) slot_->began_at = place_;
  slot_->reject(reason, line, place_);
}

RequestStream::RequestStream(Subtask& home) : ManualStream(home, {.kind = sources::StreamKind::kByHand}, false) {
  set_diverting(false);
}

void RequestStream::submit(std::string_view partition, std::string_view body, std::optional<Position> position,
                           Completion done) {
  // If a table must change, the body has by then been found sound, as far as it can be.
  read(partition, body, true);
  if (held_statement_ || !held_shapes_.empty()) read(partition, body, false);
  end(std::move(position), std::move(done));
}

void RequestStream::rehearse(std::string_view body) {
  read({}, body, true);
  own_slot_.reset();
}

void RequestStream::read(std::string_view partition, std::string_view body, bool trial) {
  slot_ = &own_slot_.emplace(home_, std::string(partition.empty() ? kAnonymousPartition : partition));
  // The client of a request without a position is told when a resend may duplicate rows.
  if (partition.empty()) home_.writer().allow_duplicates(slot_->partition);
  held_shapes_.clear();
  held_statement_ = false;
  dispatcher_.hold_ddl(trial);
  reset_decoder();
  try {
    formats::Framer framer(formats::framer_options(job_.settings()));
    framer.feed(body);
    write_records(framer);
    framer.finish();
    write_records(framer);
    stop_waiting();
    decoder_->finish(*this);
  } catch (...) {
    own_slot_.reset();
    throw;
  }
}

void RequestStream::write_records(formats::Framer& framer) {
  while (const auto record = next_record(framer)) write(*record);
}

void RequestStream::on_change(const Change& change) {
  if (held_statement_ || held_shapes_.contains(change.shape().id)) return;
  try {
    DecodingStream::on_change(change);
  } catch (const DdlNeeded&) {
    held_shapes_.insert(change.shape().id);
  }
}

void RequestStream::on_ddl(const Ddl& ddl) {
  try {
    DecodingStream::on_ddl(ddl);
  } catch (const DdlNeeded&) {
    held_statement_ = true;
  }
}

}  // namespace starsink::pipeline
