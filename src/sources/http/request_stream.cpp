#include "sources/http/request_stream.h"

#include <string>
#include <utility>

namespace starsink::sources::http {
namespace {

/// No client can send a name that starts with a space.
constexpr const char* kAnonymousPartition = " requests";

}  // namespace

RequestStream::RequestStream(SourceContext& context, size_t subtask)
    : ManualStream(context, {.subtask = subtask, .partition = kAnonymousPartition, .bad_rows = BadRows::kRefuse}) {
  sink_options_.traits.ordered = false;
  // The client of a request without a position is told when a resend may duplicate rows.
  destination_.writer->allow_duplicates(destination_.writer->partition(kAnonymousPartition));
}

void RequestStream::submit(std::string_view partition, std::string_view body, std::optional<Position> position,
                           Completion done) {
  // The trial runs no DDL, so a bad body changes no table. If the body needs no DDL, the trial's rows are committed.
  read(partition, body, true);
  if (!tables_needing_ddl_.empty() || !shapes_needing_ddl_.empty()) read(partition, body, false);
  commit(std::move(position), std::move(done));
}

void RequestStream::rehearse(std::string_view body) {
  read({}, body, true);
  destination_.abort();
}

void RequestStream::read(std::string_view partition, std::string_view body, bool trial) {
  destination_.abort();
  sink_options_.traits.trial = trial;
  destination_ = open(std::string(partition.empty() ? kAnonymousPartition : partition), sink_options_.subtask);
  shapes_needing_ddl_.clear();
  tables_needing_ddl_.clear();
  reset_decoder();
  try {
    write_records(body);
    finish_decoding();
  } catch (const Error&) {
    destination_ = {};
    throw;
  }
}

void RequestStream::write_records(std::string_view body) {
  const formats::FramerOptions framing = formats::framer_options(context_.settings());
  preview().offer(formats::scan_of(body, framing));
  formats::Framer framer(framing);
  framer.feed(body);
  framer.finish();
  const auto next = [&] {
    try {
      return framer.next();
    } catch (const Error& error) {
      throw PlacedError(describe(framer.line()), error);
    }
  };
  while (const auto record = next()) write(*record);
}

void RequestStream::on_change(const Change& change) {
  if (tables_needing_ddl_.contains(change.shape().table.id) || shapes_needing_ddl_.contains(change.shape().id)) return;
  try {
    RecordStream::on_change(change);
  } catch (const DdlNeeded&) {
    shapes_needing_ddl_.insert(change.shape().id);
  }
}

void RequestStream::on_ddl(const Ddl& ddl) {
  try {
    RecordStream::on_ddl(ddl);
  } catch (const DdlNeeded&) {
    tables_needing_ddl_.insert(ddl.table.id);
  }
}

}  // namespace starsink::sources::http
