// The events format, which is also the format of dead-letter files.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/name_limits.h"
#include "change/change_sink.h"
#include "formats/bad_record.h"
#include "formats/json_decoder.h"
#include "formats/load_op.h"

namespace starsink::formats {
namespace {

constexpr std::string_view kFirstPartition = "0";
constexpr std::string_view kDeadLetterKey = "starsink_dead_letter";

/// The members of one line, as JSON text.
struct EventText {
  std::string_view table;
  std::string_view op;
  std::string_view partition;
  std::string_view txn_end;
  std::string_view dead_letter;
  std::string_view unknown_key;  ///< Only a dead letter's header may have unknown keys.
};

class EventsDecoder final : public JsonDecoder {
 public:
  using JsonDecoder::JsonDecoder;

  [[nodiscard]] bool in_transaction() const override { return open_; }

  BadRecord skip_bad_record(std::string_view text, DecoderOutput& output) override {
    if (!marked()) return BadRecord::kLast;
    const auto members = members_despite_faults(text);
    if (!members) return dead_letters_ ? JsonDecoder::skip_bad_record(text, output) : BadRecord::kUnknown;
    const std::string_view partition = member_named(*members, R"("partition")");
    const std::string_view txn_end = member_named(*members, R"("txn_end")");
    const bool has_partition = is_string(partition)
                                   ? is_json(partition) && text_of(partition).size() <= kMaxRecordNameBytes
                                   : partition.empty() || parse_number<uint64_t>(partition);
    if (!has_partition || !(txn_end.empty() || txn_end == "true" || txn_end == "false")) return BadRecord::kUnknown;
    start_line(partition, txn_end, output);
    open_ = txn_end != "true";
    return open_ ? BadRecord::kNotLast : BadRecord::kLast;
  }

  void reset() override {
    partition_ = kFirstPartition;
    open_ = dead_letters_ = false;
    open_elsewhere_.clear();
  }

 private:
  [[nodiscard]] bool marked() const { return dead_letters_ || options().transactions == Transactions::kMarked; }

  void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) override {
    const EventText event = read(json);
    if (!event.dead_letter.empty()) return open_dead_letter(event, record, output);
    start_line(event.partition, event.txn_end, output);
    if (!event.unknown_key.empty()) refuse_key(text_of(event.unknown_key));
    if (!event.table.empty() && !is_string(event.table)) refuse(R"("table" must be a string such as "shop.orders")");
    if (event.op == R"("truncate")") {
      if (event.table.empty()) refuse(R"(a truncate needs "table")");
      open_ = marked();
      output.on_truncate(SourceTable::parse(text_of(event.table)));
    } else if (row_.present || !event.table.empty() || is_set(event.op) || !is_set(event.txn_end)) {
      const Change change = change_of(event, record);
      learn_layout(record, change, {event.partition, event.txn_end});
      if (change.op == Op::kUpsert)
        learn_envelope(record, *change.after.shape, row_.text, {event.partition, event.txn_end});
      open_ = marked();
      output.on_change(change);
    }
    end_line(event.txn_end, output);
  }

  void emit_matched(Layouts::Match& match, DecoderOutput& output) override {
    const std::string_view txn_end = match.extras[1];
    start_line(match.extras[0], txn_end, output);
    open_ = marked();
    output.on_change(match.change);
    end_line(txn_end, output);
  }

  bool offer_unparsed(const Shape& shape, std::string_view row, const Layouts::Extras& extras,
                      DecoderOutput& output) override {
    const std::string_view txn_end = extras[1];
    if (txn_end_problem(txn_end) != nullptr) return false;
    // The line may yet prove malformed, so it must not open a partition.
    if (marked() && !dead_letters_ && !is_current_partition(extras[0])) return false;
    if (!output.on_unparsed_row(shape, row)) return false;
    open_ = marked();
    end_line(txn_end, output);
    return true;
  }

  void start_line(std::string_view partition, std::string_view txn_end, DecoderOutput& output) {
    if (marked() && !dead_letters_) switch_partition(partition, output);
    if (const char* problem = txn_end_problem(txn_end)) refuse(problem);
  }

  /// Returns the reason why a line cannot have this "txn_end", or null if it can.
  [[nodiscard]] const char* txn_end_problem(std::string_view txn_end) const {
    if (!is_set(txn_end)) return nullptr;
    if (!marked()) return R"("txn_end" has no effect with 'transactions: per-row'; set source.transactions to marked)";
    return txn_end == "true" || txn_end == "false" ? nullptr : R"("txn_end" must be true or false)";
  }

  void end_line(std::string_view txn_end, DecoderOutput& output) {
    if (marked() && txn_end != "true") return;
    open_ = false;
    output.on_end(std::nullopt);
  }

  EventText read(JsonCursor& json) {
    EventText event;
    row_.clear();
    old_.clear();
    json.raw_object([&](std::string_view quoted) {
      const std::string_view key = json.last_name(quoted);
      if (key == "row") return row_.read(json);
      if (key == "old") return old_.read(json);
      const bool known = json.read_member(key, {{"table", &event.table},
                                                {"op", &event.op},
                                                {"partition", &event.partition},
                                                {"txn_end", &event.txn_end},
                                                {kDeadLetterKey, &event.dead_letter}});
      if (!known) event.unknown_key = quoted;
    });
    json.expect_end();
    return event;
  }

  [[noreturn]] static void refuse_key(const std::string& key) {
    if (key == "unparsed") refuse(R"(this dead letter is still "unparsed"; replace it with an event, or remove it)");
    const std::string near = nearest(key, {"table", "row", "op", "old", "partition", "txn_end"});
    refuse(fmt::format(
        "an event has no key '{}'; {}", printable(key),
        near.empty() ? R"(columns go inside "row", or check source.format)" : fmt::format("did you mean '{}'?", near)));
  }

  Change change_of(const EventText& event, const Record& record) {
    Change change{.op = op_of(event.op)};
    if (!row_.present) refuse(R"(the event has no "row")");
    if (const std::string_view marker = row_.extract(kLoadOpColumn); is_set(marker)) {
      const bool deletes = load_op(marker) == Op::kDelete;
      if (is_set(event.op) && deletes != (change.op == Op::kDelete)) refuse(R"("op" and the row's "__op" disagree)");
      if (deletes) change.op = Op::kDelete;
    }
    if (old_.present && change.op != Op::kUpdate) refuse(R"("old" needs "op":"update")");
    (change.op == Op::kDelete ? change.before : change.after) = untyped_image(row_, event.table, record);
    if (old_.present) change.before = untyped_image(old_, event.table, record);
    change.absent_unchanged = change.op == Op::kUpdate;
    return change;
  }

  static Op op_of(std::string_view op) {
    if (!is_set(op) || op == R"("upsert")") return Op::kUpsert;
    if (op == R"("delete")") return Op::kDelete;
    if (op == R"("update")") return Op::kUpdate;
    refuse(fmt::format(R"("op" is {}; it must be upsert, update, delete or truncate)", printable(op, 40)));
  }

  [[nodiscard]] bool is_current_partition(std::string_view token) const {
    if (!is_set(token)) return partition_ == kFirstPartition;
    return is_string(token) ? text_of(token) == partition_ : token == partition_;
  }

  void switch_partition(std::string_view token, DecoderOutput& output) {
    if (is_current_partition(token)) return;
    if (!is_set(token)) token = kFirstPartition;
    if (!is_string(token) && !parse_number<uint64_t>(token)) refuse(R"("partition" must be a whole number or a name)");
    std::string name = text_of(token);
    check_record_name("partition", name);
    if (open_) open_elsewhere_.insert(partition_);
    open_ = open_elsewhere_.erase(name) > 0;
    partition_ = std::move(name);
    output.on_partition(partition_);
  }

  void open_dead_letter(const EventText& event, const Record& record, DecoderOutput& output) {
    if (parse_number<int>(event.dead_letter) != kDeadLetterVersion) {
      throw Error(
          ErrorKind::kConfig,
          fmt::format("this dead-letter file has version {}, and this starsink reads version {}; use a newer starsink",
                      printable(event.dead_letter, 20), kDeadLetterVersion));
    }
    const LetterHeader header = LetterHeader::parse(record.text);
    std::string name = header.index.empty() ? header.reason : header.id;
    if (dead_letters_ && open_) {
      // A crash cut the letter off, and the next run wrote it again.
      if (name.empty() || name != letter_name_) {
        throw FatalDataError(
            R"(the dead letter before this one has no {"txn_end":true}, so it may be incomplete. If a )"
            "crash cut it off, remove it, since the next run wrote it again; otherwise add that line");
      }
      output.on_abort();
    }
    letter_name_ = std::move(name);
    dead_letters_ = open_ = true;
    output.on_dead_letter(header);
  }

  RowText row_;
  RowText old_;
  std::string partition_{kFirstPartition};
  bool open_ = false;
  std::set<std::string> open_elsewhere_;  ///< The other partitions that have an open transaction.
  bool dead_letters_ = false;
  std::string letter_name_;  ///< The id of the last dead letter, or else its reason.
};

}  // namespace

extern constexpr Format kEventsFormat{
    .name = "events",
    .make_decoder = construct<EventsDecoder>,
    .markers_are_opt_in = true,
    .has_partitions = true,
};

bool is_dead_letter_file(std::string_view start) {
  bool found = false;
  try {
    // A byte order mark, a comment or the bracket of an array may come first.
    JsonCursor json(start.substr(std::min(start.find('{'), start.size())));
    json.object([&](std::string_view key) {
      found = found || key == kDeadLetterKey;
      json.value();
    });
  } catch (const Error&) {
    // The text usually stops in the middle of the first record.
  }
  return found;
}

DecoderOptions for_dead_letters(DecoderOptions options) {
  options.format = kEventsFormat.name;
  options.transactions = Transactions::kMarked;
  return options;
}

}  // namespace starsink::formats
