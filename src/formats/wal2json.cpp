// wal2json's format 2: one object for each change, between B and C.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

#include "change/change_sink.h"
#include "formats/json_decoder.h"
#include "formats/postgres_defaults.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

[[noreturn]] void refuse_without(std::string_view option, std::string_view sign) {
  throw Error(
      ErrorKind::kConfig,
      fmt::format("{}: the wal2json stream needs the option {}; pass '-o {}' to pg_recvlogical", sign, option, option));
}

/// Reads a string such as "0/31C32C8".
uint64_t parse_lsn(std::string_view token) {
  const char* end = token.data() + token.size() - 1;
  uint32_t high = 0;
  uint32_t low = 0;
  if (is_string(token)) {
    const auto first = std::from_chars(token.data() + 1, end, high, 16);
    if (first.ec == std::errc{} && *first.ptr == '/') {
      const auto second = std::from_chars(first.ptr + 1, end, low, 16);
      if (second.ec == std::errc{} && second.ptr == end) return uint64_t{high} << 32 | low;
    }
  }
  refuse(fmt::format("{} is not an LSN", printable(token, 40)));
}

std::string lsn_text(uint64_t lsn) { return fmt::format("{:X}/{:X}", lsn >> 32, lsn & 0xffffffff); }

struct Marker {
  std::string_view action;
  std::optional<uint64_t> lsn;
};

/// Only B and C records have an LSN here. The LSNs of rows do not rise from one transaction to the next.
Marker marker_of(std::string_view record) {
  try {
    std::string_view action;
    std::string_view lsn;
    JsonCursor(record).read_object({{"action", &action}, {"lsn", &lsn}});
    if ((action == R"("B")" || action == R"("C")") && is_set(lsn)) return {action, parse_lsn(lsn)};
    return {action, std::nullopt};
  } catch (const Error&) {
    return {};  // The decoder reports a malformed record when it gets there.
  }
}

constexpr LogPositions kCommitLsns{
    .partition = "wal2json",
    .of_marker = [](std::string_view record) { return marker_of(record).lsn; },
    .begins = [](std::string_view record) { return marker_of(record).action == R"("B")"; },
    .text = lsn_text,
    .remedy =
        "exactly-once resumes wal2json by commit LSN, and this row has none. Leave source.transactions unset, "
        "and use include-transaction=1 and include-lsn=1",
};

/// A line that breaks off in a default does not end as a row does.
constexpr RawLineBreaks kBreaksInDefaults{
    .record_start = R"({"action":")",
    .goes_on =
        [](std::string_view line, bool is_first) {
          if (line.ends_with("}]}") || line.ends_with(R"("pk":[]})")) return false;
          return !is_first ||
                 (line.starts_with(R"({"action":")") && contains(line, R"("default":")") && !is_json(line));
        },
};

std::string_view read_default(JsonCursor& json) {
  if (json.peek() != '"') return json.value();
  const std::string_view unescaped = unescaped_default(json.rest());
  if (!unescaped.empty() && is_utf8(unescaped) && json.take(unescaped)) return unescaped;
  return json.value();
}

/// An array of {"name","type","value"} objects.
struct TypedRowText {
  RowText row;
  std::vector<std::string_view> types;
  /// From include-default and include-not-null, up to the last column that has one. A NOT NULL column without a default
  /// has `kRequired`.
  std::vector<std::string_view> defaults;
  static constexpr std::string_view kRequired = "NOT NULL";

  void clear() {
    row.clear();
    types.clear();
    defaults.clear();
  }

  void read(JsonCursor& json) {
    clear();
    row.present = true;
    json.array([&] {
      std::string_view name;
      std::string_view type;
      std::string_view value;
      std::string_view expression;
      std::string_view optional;
      json.object([&](std::string_view key) {
        if (key == "default") {
          expression = read_default(json);
        } else {
          json.read_member(key, {{"name", &name}, {"type", &type}, {"value", &value}, {"optional", &optional}});
        }
      });
      if (!is_string(name) || value.empty()) refuse(R"(a column lacks its "name" or "value")");
      row.add(name, value);
      types.push_back(type);
      if (!is_set(expression) && optional != "false") return;
      defaults.resize(types.size() - 1);
      defaults.push_back(is_set(expression) ? expression : kRequired);
    });
  }

  /// Under REPLICA IDENTITY FULL, the old row has the large values that an update did not change.
  void complete_from(const TypedRowText& old) {
    row.complete_from(old.row);
    while (types.size() < row.names.size()) types.push_back(old.types[old.row.find(row.names[types.size()]).value()]);
  }
};

struct WalRecord {
  std::string_view action;
  std::string_view lsn;
  std::string_view schema;
  std::string_view table;
  std::string_view pk;
};

class Wal2jsonDecoder final : public JsonDecoder {
 public:
  using JsonDecoder::JsonDecoder;

  [[nodiscard]] ChangeTraits traits() const override {
    return {.from_database = true, .omits_only_large_values = true};
  }

  void decode(const Record& record, DecoderOutput& output) override {
    try {
      const bool awaits_first_row = open_ && !position_ && !first_row_;
      const uint64_t begun = begun_;
      JsonDecoder::decode(record, output);
      if (!awaits_first_row || !open_ || begun != begun_) return;
      first_row_ = std::hash<std::string_view>()(record.text);
      if (cut_off_row_ == first_row_) cut_off_row_.reset();
    } catch (const Error&) {
      damaged_ = true;
      throw;
    }
  }

  [[nodiscard]] bool in_transaction() const override { return open_; }
  void reset() override {
    open_ = damaged_ = false;
    begun_ = 0;
    committed_ = cut_off_ = cut_off_row_ = std::nullopt;
  }

  void finish(DecoderOutput& /*output*/) override {
    if (cut_off_row_ && !open_) throw FatalDataError(not_sent_again(std::nullopt));
  }

 private:
  void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) override {
    const WalRecord wal = read(json);
    if (!is_string(wal.action)) refuse(R"(the record has no "action", so it is not wal2json; check source.format)");
    const char action = wal.action.size() == 3 ? wal.action[1] : '?';
    if (action == 'M' || (per_row() && (action == 'B' || action == 'C'))) return;
    if (action == 'B') return begin(wal, output);
    if (action != 'C' && action != 'T' && action != 'I' && action != 'U' && action != 'D') {
      refuse(fmt::format("unknown wal2json action {}", printable(wal.action, 40)));
    }
    if (!open_ && !per_row()) begin_without_marker(output);
    if (action == 'C') {
      const auto position = position_of(wal);
      if (lacks_begin_) output.on_incomplete("the transaction that ends here has no B record that can be read");
      open_ = damaged_ = false;
      committed_ = std::max(committed_, position);
      return output.on_end(position);
    }
    if (action == 'T') {
      output.on_truncate(table_of(wal.schema, wal.table, record));
    } else {
      Change change = change_of(action, wal, record);
      learn_layout(record, change, {wal.lsn});
      change.moment = position_.value_or(0);
      output.on_change(change);
    }
    if (per_row()) output.on_end(std::nullopt);
  }

  void emit_matched(Layouts::Match& match, DecoderOutput& output) override {
    if (!open_ && !per_row()) begin_without_marker(output);
    match.change.moment = position_.value_or(0);
    output.on_change(match.change);
    if (per_row()) output.on_end(std::nullopt);
  }

  WalRecord read(JsonCursor& json) {
    WalRecord wal;
    columns_.clear();
    identity_.clear();
    json.object([&](std::string_view key) {
      if (key == "columns") return columns_.read(json);
      if (key == "identity") return identity_.read(json);
      if (key == "change") refuse_without("format-version=2", "this is wal2json's format 1");
      json.read_member(key, {{"action", &wal.action},
                             {"lsn", &wal.lsn},
                             {"schema", &wal.schema},
                             {"table", &wal.table},
                             {"pk", &wal.pk}});
    });
    json.expect_end();
    return wal;
  }

  /// A record outside B and C belongs to a transaction only if the bad record before it may have been the B.
  void begin_without_marker(DecoderOutput& output) {
    if (damaged_) {
      open_transaction(std::nullopt, output);
      damaged_ = lacks_begin_ = true;
      return;
    }
    if (begun_ == 0) refuse_without("include-transaction=1", "no B record comes before this one");
    refuse("this record stands outside B and C, so the start of its transaction is missing");
  }

  [[nodiscard]] std::optional<uint64_t> position_of(const WalRecord& wal) const {
    if (is_set(wal.lsn)) return parse_lsn(wal.lsn);
    if (options().need_positions) refuse_without("include-lsn=1", "a transaction has no LSN to resume from");
    return std::nullopt;
  }

  void begin(const WalRecord& wal, DecoderOutput& output) {
    const auto position = position_of(wal);
    if (open_) close_unfinished(position, output);
    if (cut_off_ && position > cut_off_) throw FatalDataError(not_sent_again(cut_off_));
    if (position == cut_off_) cut_off_.reset();
    open_transaction(position, output);
  }

  void open_transaction(std::optional<uint64_t> position, DecoderOutput& output) {
    open_ = true;
    ++begun_;
    damaged_ = lacks_begin_ = false;
    position_ = position;
    first_row_.reset();
    output.on_begin(position);
  }

  /// Handles an open transaction when the next B arrives.
  void close_unfinished(std::optional<uint64_t> next, DecoderOutput& output) {
    if (position_ && position_ <= committed_) return output.on_abort();  // It was only a repeat.
    // Without positions, a bad record may have been the C.
    if (next > position_ || (damaged_ && !next)) {
      output.on_incomplete(not_sent_again(position_));
      // With no position to end at, it joins the next transaction.
      if (position_ || !next) output.on_late_end(position_);
      return;
    }
    if (position_ && (!cut_off_ || position_ > cut_off_)) cut_off_ = position_;
    if (!cut_off_row_) cut_off_row_ = first_row_;
    output.on_abort();
  }

  static std::string not_sent_again(std::optional<uint64_t> position) {
    return fmt::format(
        "{} has no C record and was not sent again, so rows of it may be missing. Add the rest of it; or, to "
        "go on without it, remove its lines",
        position ? "the transaction at LSN " + lsn_text(*position) : "a transaction");
  }

  Change change_of(char action, const WalRecord& wal, const Record& record) {
    if (action == 'D') {
      if (!identity_.row.present)
        refuse(R"(a delete has no "identity"; give the table a key or REPLICA IDENTITY FULL)");
      return {.op = Op::kDelete, .before = image_of(identity_, wal, record)};
    }
    if (!columns_.row.present) refuse(R"(the record has no "columns")");
    if (action == 'I') return {.op = Op::kInsert, .after = image_of(columns_, wal, record), .all_columns = true};
    columns_.complete_from(identity_);
    Change change{.op = Op::kUpdate, .after = image_of(columns_, wal, record), .absent_unchanged = true};
    if (!identity_.types.empty()) change.before = image_of(identity_, wal, record);
    return change;
  }

  Image image_of(const TypedRowText& typed, const WalRecord& wal, const Record& record) {
    const std::array context{wal.schema, wal.table, wal.pk, implied_table(record)};
    const Shape& shape = shapes().find({context, typed.row.names, typed.types, typed.defaults}, [&](Shape& made) {
      made.table = table_of(wal.schema, wal.table, record);
      made.columns = typed.row.columns();
      for (size_t i = 0; i < typed.types.size(); ++i) {
        if (typed.types[i].empty()) refuse_without("include-types=1", "columns have no types");
        made.columns[i].type = postgres_type(text_of(typed.types[i]));
        if (i >= typed.defaults.size() || typed.defaults[i].empty()) continue;
        // The stored rows of an identity column, or of one whose default was dropped, have values that no record gives.
        made.columns[i].backfill = typed.defaults[i] == TypedRowText::kRequired
                                       ? Backfill{.unknown = true}
                                       : postgres_backfill(typed.defaults[i], made.columns[i].type);
      }
      made.key = key_of(wal.pk);
    });
    return {&shape, typed.row.values};
  }

  static std::vector<std::string> key_of(std::string_view pk) {
    if (pk.empty()) refuse_without("include-pk=1", "rows do not name their primary key");
    if (!pk.starts_with('[')) refuse(R"("pk" is not an array of columns)");
    std::vector<std::string> key;
    for_each_object(pk, [&](const RowText& column) { key.push_back(text_of(column["name"])); });
    return key;
  }

  TypedRowText columns_;
  TypedRowText identity_;
  std::optional<uint64_t> position_;
  bool open_ = false;
  uint64_t begun_ = 0;  ///< The number of transactions so far.
  bool lacks_begin_ = false;
  std::optional<uint64_t> committed_;  ///< The highest position of a whole transaction.
  std::optional<uint64_t> cut_off_;    ///< The position of a transaction that was dropped, and must come again.
  // Without positions, a transaction is known by the hash of its first record.
  std::optional<uint64_t> first_row_;
  std::optional<uint64_t> cut_off_row_;
  bool damaged_ = false;  ///< A record has been refused since the last B or C.
};

}  // namespace

extern constexpr Format kWal2jsonFormat{
    .name = "wal2json",
    .make_decoder = construct<Wal2jsonDecoder>,
    .marks_every_transaction = true,
    .log_positions = &kCommitLsns,
    .raw_breaks = &kBreaksInDefaults,
    .source_time = wal2json_source_time,
};

}  // namespace starsink::formats
