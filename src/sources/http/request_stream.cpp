#include "sources/http/request_stream.h"

#include "base/job_fault.h"

#include <memory>
#include <string>
#include <utility>

namespace starsink::sources::http {
namespace {

/// No client can send a name that starts with a space.
constexpr const char* kAnonymousPartition = " requests";

/// For a step that a bad row cannot make fail.
template <typename Step>
auto blaming_the_job(const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw JobFault(error);
  }
}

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
  read(partition, body, Pass::kTrial);
  if (alters_table_) check_before_ddl(body);
  if (needs_ddl_) read(partition, body, Pass::kReal);
  commit(std::move(position), std::move(done));
}

void RequestStream::rehearse(std::string_view body) {
  read({}, body, Pass::kTrial);
  destination_.abort();
}

void RequestStream::check_before_ddl(std::string_view body) {
  destination_.abort();
  destination_.writer->flush();
  std::optional<Error> refusal;
  const auto connect = [this] { return context_.rehearsal(); };
  const std::unique_ptr<SourceContext> rehearsal = blaming_the_job(connect);
  RequestStream stream(*rehearsal, 0);
  stream.read({}, body, Pass::kForServer);
  stream.commit(std::nullopt, [&refusal](const Error* error) {
    if (error != nullptr) refusal = *error;
  });
  blaming_the_job([&] { rehearsal->writer(0).flush(); });
  if (refusal) throw Error(*refusal);

  // The rows that need the DDL are checked against the tables as they will be.
  const std::unique_ptr<SourceContext> with_ddl = blaming_the_job(connect);
  RequestStream(*with_ddl, 0).read({}, body, Pass::kReal);
}

void RequestStream::read(std::string_view partition, std::string_view body, Pass pass) {
  destination_.abort();
  pass_ = pass;
  sink_options_.traits.trial = pass != Pass::kReal;
  needs_ddl_ = alters_table_ = false;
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
  formats::FramerOptions framing = formats::framer_options(context_.settings());
  framing.omits_long_lines = false;  // The client gets 400, and keeps the line.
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
  const Shape& shape = change.shape();
  if (tables_needing_ddl_.contains(shape.table.id) || shapes_needing_ddl_.contains(shape.id)) return;
  try {
    RecordStream::on_change(change);
  } catch (const DdlNeeded&) {
    note_ddl_for(shape.table);
    shapes_needing_ddl_.insert(shape.id);
    if (pass_ == Pass::kForServer) tables_needing_ddl_.insert(shape.table.id);
  } catch (Error& error) {
    if (error.table().empty()) error.set_table(shape.table.id);
    if (pass_ != Pass::kForServer || error.kind() != ErrorKind::kBadData) throw;
    tables_needing_ddl_.insert(shape.table.id);
  }
}

void RequestStream::on_ddl(const Ddl& ddl) {
  try {
    RecordStream::on_ddl(ddl);
  } catch (const DdlNeeded&) {
    note_ddl_for(ddl.table);
    // A table that still has a dropped column can take the rows without it.
    if (pass_ != Pass::kForServer || ddl.kind != Ddl::Kind::kDropColumn) tables_needing_ddl_.insert(ddl.table.id);
  } catch (Error& error) {
    if (error.table().empty()) error.set_table(ddl.table.id);
    throw;
  }
}

void RequestStream::note_ddl_for(const SourceTable& table) {
  needs_ddl_ = true;
  alters_table_ = alters_table_ || !destination_.sink->look_up_target(table).empty();
}

}  // namespace starsink::sources::http
