#include "pipeline/streams/decoding_stream.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "pipeline/streams/dead_letter.h"

namespace starsink::pipeline {
namespace {

/// Debezium sends the records of a key change together, so this only has to outlast a hiccup on their way.
constexpr std::chrono::milliseconds kKeyChangePatience{500};

ChangeTraits traits_of(const sources::StreamOptions& options, const formats::Decoder& decoder) {
  ChangeTraits traits = decoder.traits();
  traits.from_dead_letters = options.kind == sources::StreamKind::kDeadLetters;
  traits.repeats = options.kind == sources::StreamKind::kLog || options.kind == sources::StreamKind::kByHand;
  return traits;
}

/// Whether a record that ends by itself stands for no transaction. wal2json and Maxwell mark every one, even of one
/// row.
bool has_lone_records(const formats::DecoderOptions& decoding) {
  if (decoding.transactions) return decoding.transactions == formats::Transactions::kPerRow;
  return !formats::format_named(decoding.format).marks_every_transaction;
}

}  // namespace

PartitionState::PartitionState(Subtask& owner, std::string partition_name)
    : subtask(owner), name(std::move(partition_name)), partition(owner.writer().partition(name)) {}

PartitionState::~PartitionState() {
  try {
    abort();
  } catch (const Error&) {
    // The subtask has failed, so the rows are gone anyway. Closing the sink reports why.
  }
}

void PartitionState::end(std::optional<Position> position, Completion done, bool per_row) {
  if (per_row) {
    subtask.writer().end_record(partition, std::move(position), std::move(done));
  } else {
    subtask.writer().end_transaction(partition, std::move(position), std::move(done));
  }
  written = condemned = false;
  began_at.reset();
}

void PartitionState::abort() {
  began_at.reset();
  condemned = false;
  if (std::exchange(written, false)) subtask.writer().abort_transaction(partition);
}

void PartitionState::reject(const std::string& reason, const std::string& line, uint64_t place) {
  written = condemned = true;
  subtask.writer().reject(reason, line, {.partition = partition, .place = place});
}

DecodingStream::DecodingStream(Subtask& home, sources::StreamOptions options, const formats::DecoderOptions& decoding,
                               bool ordered)
    : home_(home),
      job_(home.job()),
      options_(std::move(options)),
      decoder_(formats::make_decoder(decoding)),
      dispatcher_(job_, traits_of(options_, *decoder_), ordered),
      has_lone_records_(has_lone_records(decoding)) {
  set_diverting(!job_.settings().pipeline.dead_letter.empty());
}

void DecodingStream::set_diverting(bool diverting) {
  diverting_ = diverting;
  const auto reject = [this](const std::string& reason, const std::string& line) {
    slot_->reject(describe(place_) + ": " + reason, line, place_);
  };
  dispatcher_.on_bad_row(diverting ? Dispatcher::BadRow(reject) : nullptr);
}

void DecodingStream::publish_rules(const PartitionState& slot) {
  job_.set_rules(slot.name, {options_.describe, diverting_ ? Verdict::kSkip : Verdict::kStop});
}

void DecodingStream::begin_file(const std::string& /*path*/) {
  // Only CSV has state that belongs to a file. The other formats' transactions may span files.
  if (formats::format_of(job_.settings()).has_header && options_.kind != sources::StreamKind::kDeadLetters) {
    decoder_->reset();
  }
}

void DecodingStream::reset_decoder() {
  decoder_->reset();
  holding_ = false;
}

template <typename Decode>
void DecodingStream::process(const sources::Record& record, const Decode& decode) {
  place_ = record.line;
  try {
    decode();
  } catch (const Error& error) {
    handle_failure(error, record);
  }
  if (!holding_ && !inside_transaction()) on_idle();
}

void DecodingStream::write(const sources::Record& record) {
  home_.records.add(1);
  home_.record_bytes.add(record.text.size());
  using formats::AfterDelete;
  const AfterDelete relation =
      holding_ ? decoder_->classify_after_delete(held_.record(), record) : AfterDelete::kUnrelated;
  if (relation == AfterDelete::kUnrelated) stop_waiting();
  previous_offset_ = std::exchange(offset_, record.end);
  if (relation == AfterDelete::kUnrelated) {
    holdable_ = &record;
    process(record, [&] { decoder_->decode(record, *this); });
    holdable_ = nullptr;
  } else if (relation == AfterDelete::kNewKey) {
    holding_ = false;
    process(record, [&] { decoder_->decode_key_change(held_.record(), record, *this); });
  }
}

void DecodingStream::hold(const sources::Record& record) {
  held_.text = record.text;
  held_.key = record.key;
  held_.topic = record.topic;
  held_.place = record.line;
  held_.since = std::chrono::steady_clock::now();
  holding_ = true;
}

void DecodingStream::idle() {
  if (holding_ && std::chrono::steady_clock::now() - held_.since >= kKeyChangePatience) stop_waiting();
}

void DecodingStream::stop_waiting() {
  if (!std::exchange(holding_, false)) return;
  const sources::Record record = held_.record();
  process(record, [&] { decoder_->decode(record, *this); });
}

void DecodingStream::handle_failure(const Error& error, const sources::Record& record) {
  throw_if_failed();
  const bool bad_data = error.kind() == ErrorKind::kBadData;
  if (!bad_data && error.kind() != ErrorKind::kConfig) throw error;
  const std::string reason = describe(place_) + ": " + error.what();
  if (!bad_data || !diverting_ || dynamic_cast<const Halt*>(&error) != nullptr) throw Error(error.kind(), reason);
  divert(reason, unparsed_line(record.text));
}

void DecodingStream::divert(const std::string& reason, const std::string& line) {
  if (!inside_transaction() && !may_open_transaction(line)) return write_dead_letter(reason, line);
  note_event();
  slot_->reject(reason, line, place_);
}

bool DecodingStream::may_open_transaction(std::string_view text) const { return decoder_->may_open_transaction(text); }

void DecodingStream::write_dead_letter(const std::string& reason, const std::string& line) {
  const auto rows = [&](const auto& visit) { visit(RejectedRow{.kind = RejectedRow::Kind::kUnread, .text = line}); };
  job_.judge({slot_->name, reason, rows});
}

void DecodingStream::end(std::optional<Position> /*position*/, Completion /*done*/) {
  throw Error(ErrorKind::kUsage, "this stream's format ends its transactions; open it as kByHand to end them yourself");
}

void DecodingStream::finish() {
  stop_waiting();
  decoder_->finish(*this);
  throw_if_open();
}

void DecodingStream::throw_if_open() const {
  if (!slot_->began_at) return;
  throw Error(
      ErrorKind::kBadData,
      fmt::format("the input ends inside the open transaction that began at {}. It is not stored, and all before "
                  "it are; supply the rest of it",
                  describe(*slot_->began_at)));
}

void DecodingStream::note_event() {
  if (!slot_->began_at) slot_->began_at = place_;
}

bool DecodingStream::start_event(const std::vector<TableName>& targets) {
  note_event();
  if (targets.empty()) return false;
  if (!admit(targets)) {
    home_.skipped_changes.add(1);
    return false;
  }
  slot_->written = true;
  return true;
}

void DecodingStream::on_begin(std::optional<uint64_t> /*position*/) { note_event(); }

void DecodingStream::on_change(const Change& change) {
  if (change.tentative && !dispatcher_.can_delete(slot_->subtask, change.shape())) return;
  if (change.may_move && holdable_ != nullptr) return hold(*holdable_);
  if (start_event(dispatcher_.routed(change.shape()).targets)) {
    dispatcher_.write(slot_->subtask, change, {.partition = slot_->partition, .place = place_});
  } else {
    dispatcher_.skip(change);
  }
}

bool DecodingStream::on_unparsed_row(const Shape& shape, std::string_view text) {
  if (!admits_as_is() ||
      !dispatcher_.write_unread(slot_->subtask, shape, text, {.partition = slot_->partition, .place = place_}))
    return false;
  note_event();
  slot_->written = true;
  return true;
}

void DecodingStream::on_truncate(const SourceTable& table) {
  if (start_event(dispatcher_.targets(table))) {
    dispatcher_.truncate(slot_->subtask, table, {.partition = slot_->partition, .place = place_});
  }
}

void DecodingStream::on_ddl(const Ddl& ddl) {
  if (!start_event(dispatcher_.targets(ddl.table))) return dispatcher_.skip(ddl);
  dispatcher_.alter(slot_->subtask, ddl);
}

void DecodingStream::on_end(std::optional<uint64_t> position) {
  if (!holding_) end_at(offset_, position);
}

void DecodingStream::on_late_end(std::optional<uint64_t> position) { end_at(previous_offset_, position); }

void DecodingStream::on_abort() { slot_->abort(); }

void DecodingStream::on_notice(std::string_view text) { job_.warn_once(describe(place_) + ": " + std::string(text)); }

std::vector<std::string> DecodingStream::target_columns(const SourceTable& table) {
  std::vector<std::string> names;
  const std::vector<TableName> targets = dispatcher_.targets(table);
  if (targets.empty()) return names;
  if (const auto target = home_.target(targets.front()); target->table) {
    for (const Column& column : target->schema().columns) {
      if (!column.generated) names.push_back(column.name);
    }
  }
  return names;
}

std::string DecodingStream::describe(uint64_t place) const {
  return options_.describe ? options_.describe(place) : fmt::format("line {}", place);
}

}  // namespace starsink::pipeline
