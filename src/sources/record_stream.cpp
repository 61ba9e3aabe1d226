#include "sources/record_stream.h"

#include <utility>

#include "base/job_fault.h"
#include "base/stable_hash.h"
#include "formats/log_order.h"
#include "sources/inspection.h"
#include "sources/passing_tables.h"

namespace starsink::sources {
namespace {

/// A producer sends the records of a key change together, so the wait only has to cover a short delay in transit.
constexpr std::chrono::milliseconds kKeyChangeWait{500};

formats::DecoderOptions with_declared_columns(formats::DecoderOptions decoding, SourceContext& context) {
  decoding.declared = &context.declared_columns();
  return decoding;
}

/// Returns 0 if the record has neither a place nor a time that tells it from an equal later one.
uint64_t statement_hash(std::string_view record, const formats::Format& format, const ChangeTraits& traits) {
  const bool is_distinct = traits.ordered || (format.source_time != nullptr && format.source_time(record));
  return is_distinct ? stable_hash(record) : 0;
}

}  // namespace

void RecordStream::Destination::commit(std::optional<Position> position, Completion done, bool autocommit) {
  sink->commit(std::move(position), std::move(done), autocommit);
  began_at.reset();
}

void RecordStream::Destination::abort() {
  if (std::exchange(began_at, std::nullopt)) sink->abort();
}

RecordStream::RecordStream(SourceContext& context, const formats::DecoderOptions& decoding, ChangeSinkOptions options)
    : context_(context),
      format_(formats::format_named(decoding.format)),
      decoder_(format_.make_decoder(with_declared_columns(decoding, context))),
      sink_options_(std::move(options)),
      preview_(decoding, [this](const SourceTable& table) { return target_columns(table); }),
      counters_(context.record_counters(sink_options_.subtask)),
      autocommits_(decoding.transactions ? decoding.transactions == formats::Transactions::kPerRow
                                         : !format_.marks_every_transaction) {
  const auto* in_step = sink_options_.traits.in_step;
  sink_options_.traits = decoder_->traits();
  sink_options_.traits.preview = &preview_;
  sink_options_.traits.in_step = in_step;
  if (in_step != nullptr && format_.log_order != nullptr)
    sink_options_.log_moment = [this] { return format_.log_order->mark_of(text_).moment; };
}

RecordStream::Destination RecordStream::open(std::string partition, size_t subtask) {
  ChangeSinkOptions options = sink_options_;
  options.partition = std::move(partition);
  options.subtask = subtask;
  return {context_.open(std::move(options)), &context_.writer(subtask)};
}

template <typename Decode>
void RecordStream::process(const Record& record, const Decode& decode) {
  place_ = record.line;
  text_ = record.text;
  ended_ = false;
  inspected_table_.reset();
  try {
    decode();
  } catch (const Error& error) {
    handle_failure(error, record);
  }
  if (ends_at_every_record_ && !ended_ && !waiting_ && !inside_transaction()) end_at(offset_, std::nullopt);
}

void RecordStream::write(const Record& record) {
  counters_.records.add(1);
  counters_.bytes.add(record.text.size());
  using enum formats::AfterDelete;
  const auto relation = waiting_ ? decoder_->classify_after_delete(waiting_delete_.record(), record) : kUnrelated;
  if (relation == kUnrelated) stop_waiting();
  previous_offset_ = std::exchange(offset_, record.end);
  if (relation == kUnrelated) {
    delayable_ = &record;
    process(record, [&] { decoder_->decode(record, *this); });
    delayable_ = nullptr;
  } else if (relation == kNewKey) {
    waiting_ = false;
    process(record, [&] { decoder_->decode_key_change(waiting_delete_.record(), record, *this); });
  }
}

void RecordStream::delay(const Record& record) {
  waiting_delete_.text = record.text;
  waiting_delete_.key = record.key;
  waiting_delete_.topic = record.topic;
  waiting_delete_.place = record.line;
  waiting_delete_.since = std::chrono::steady_clock::now();
  waiting_ = true;
}

void RecordStream::idle() {
  if (waiting_ && std::chrono::steady_clock::now() - waiting_delete_.since >= kKeyChangeWait) stop_waiting();
}

void RecordStream::stop_waiting() {
  if (!std::exchange(waiting_, false)) return;
  const Record record = waiting_delete_.record();
  process(record, [&] { decoder_->decode(record, *this); });
}

void RecordStream::finish_decoding() {
  stop_waiting();
  finish_decoder();
  if (doubtful_end_ != 0 && doubtful_end_ == offset_ && current_->began_at) end_at(offset_, std::nullopt);
}

void RecordStream::finish_decoder() {
  try {
    decoder_->finish(*this);
  } catch (const Error& error) {
    // Only a missing header is found so late. Other formats end transactions here, whose errors have their own places.
    if (!format_.has_header) throw;
    throw PlacedError(describe(place_), error);
  }
}

void RecordStream::reset_decoder() {
  decoder_->reset();
  waiting_ = false;
}

void RecordStream::handle_failure(const Error& error, const Record& record) {
  current_->writer->throw_if_failed();
  const bool answers_sender = sink_options_.bad_rows == BadRows::kRefuse;
  if (answers_sender && is_job_fault(error)) throw JobFault(error);
  if (error.kind() != ErrorKind::kBadData && error.kind() != ErrorKind::kConfig) throw error;
  // A failed subtask ends the run, so its error matters more than this record's, except to the record's sender.
  if (!answers_sender) context_.throw_if_failed();
  const bool stops = !has_dead_letters() || !is_bad_row(error);
  if (inspection_ != nullptr) inspection_->note_bad_record(stops && inspected_table_ ? &*inspected_table_ : nullptr);
  if (stops) throw PlacedError(describe(place_), error);
  const formats::BadRecord standing = decoder_->skip_bad_record(record.text, *this);
  if (standing == formats::BadRecord::kUnknown) doubtful_end_ = offset_;
  divert(describe(place_) + ": " + error.what(), record.text, standing);
}

bool RecordStream::has_dead_letters() const {
  return sink_options_.bad_rows == BadRows::kAsConfigured && !context_.settings().pipeline.dead_letter.empty();
}

void RecordStream::divert(const std::string& reason, std::string_view text, formats::BadRecord standing) {
  reject(reason, text);
  if (standing == formats::BadRecord::kLast) on_end(std::nullopt);
}

void RecordStream::on_incomplete(const std::string& reason) {
  if (!has_dead_letters()) throw Error(ErrorKind::kBadData, reason);
  open_transaction();
  current_->sink->reject(describe(place_) + ": " + reason, std::nullopt, place_);
}

void RecordStream::reject(const std::string& reason, std::string_view text) {
  open_transaction();
  current_->sink->reject(reason, text, place_);
}

ChangeTags RecordStream::start_change(const Shape& shape) {
  open_transaction();
  const ChangeTags tags{.place = place_, .already_stored = !admit(shape), .offset = lowest_position()};
  if (inspection_ != nullptr) [[unlikely]] {
    if (!is_passing_table(inspected_table_.emplace(shape.table), sink_options_.traits, context_.settings()))
      inspection_->note_change(shape.table, tags.already_stored);
  }
  return tags;
}

void RecordStream::on_begin(std::optional<uint64_t> /*position*/) {
  // A bad record may have opened the transaction already.
  if (!current_->began_at) current_->sink->begin();
  open_transaction();
}

void RecordStream::on_change(const Change& change) {
  if (change.may_move && delayable_ != nullptr) return delay(*delayable_);
  current_->sink->write(change, start_change(change.shape()));
}

void RecordStream::on_truncate(const SourceTable& table) {
  ChangeTags tags = start_change({.table = table});
  tags.statement = statement_hash(text_, format_, sink_options_.traits);
  current_->sink->truncate(table, tags);
}

void RecordStream::on_ddl(const Ddl& ddl) {
  ChangeTags tags = start_change({.table = ddl.table});
  tags.statement = statement_hash(text_, format_, sink_options_.traits);
  current_->sink->alter(ddl, tags);
}

void RecordStream::on_end(std::optional<uint64_t> position) {
  if (waiting_) return;
  end_at(offset_, position);
  ended_ = true;
}

void RecordStream::on_notice(std::string_view text) { context_.warn_once(describe(place_) + ": " + std::string(text)); }

std::vector<std::string> RecordStream::target_columns(const SourceTable& table) {
  return current_->sink->look_up_target(table);
}

formats::DecoderOptions ignoring_markers(const config::Settings& settings) {
  using enum formats::Transactions;
  formats::DecoderOptions decoding = formats::decoder_options(settings);
  decoding.transactions = formats::format_of(settings).markers_are_opt_in ? kMarked : kPerRow;
  return decoding;
}

ManualStream::ManualStream(SourceContext& context, const ChangeSinkOptions& options)
    : RecordStream(context, ignoring_markers(context.settings()), options) {
  sink_options_.traits.repeats = true;
  destination_ = open(options.partition, options.subtask);
  current_ = &destination_;
}

void ManualStream::commit(std::optional<Position> position, Completion done) {
  stop_waiting();
  destination_.commit(std::move(position), std::move(done), false);
}

}  // namespace starsink::sources
