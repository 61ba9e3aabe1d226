#include "sink/bodies/row_rewriter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/assertion.h"
#include "base/text.h"
#include "sink/protocol/load.h"
#include "sink/protocol/position_store.h"
#include "sink/protocol/row_probe.h"
#include "sink/rows/load_options.h"
#include "sink/rows/table_fault.h"
#include "sink/rows/value_check.h"
#include "starrocks/catalog.h"

namespace starsink::sink {
namespace {

constexpr size_t kRowsPerQuery = 64;
/// A stored value is held by the client library, the reply, the read-back and the body at once.
constexpr size_t kCopiesOfStoredValue = 4;
/// With many tables, a body's share of the memory is so small that each row would take a query.
constexpr size_t kLeastRewritingBudget = size_t{512} << 10;

/// The value that the server would store now for a column's DEFAULT CURRENT_TIMESTAMP, as "YYYY-MM-DD HH:MM:SS[.fff]".
Task<std::string> current_timestamp_for(Session& session, const Column& column) {
  // The FE evaluates a plain CURRENT_TIMESTAMP in the cluster's time zone. A BE evaluates one that has a precision, in
  // the zone of the `timezone` header, which only a single-table load passes on.
  const std::optional<int> precision = starrocks::timestamp_precision(column);
  std::string name = load_time_zone_header(session.context.config);
  if (!precision || session.context.config.multi_table) {
    const transport::SqlReply reply = co_await session.read("SELECT @@global.time_zone");
    name = reply.rows.empty() ? "" : reply.rows[0].at(0).value_or("");
  }
  const auto zone = starrocks::server_time_zone(name);
  if (!zone) {
    throw Error(ErrorKind::kConfig,
                fmt::format("column {} defaults to the time in zone '{}', which this machine does not know; install "
                            "tzdata, or give the column a value in every row",
                            printable(column.name), printable(name)));
  }
  co_return cctz::format(fmt::format("%Y-%m-%d %H:%M:%E{}S", precision.value_or(0)), session.io.wall_time(), *zone);
}

}  // namespace

RowRewriter::RowRewriter(const LoadPlan& plan, const Selection& selection, Session& session, size_t budget)
    : plan_(plan),
      selection_(selection),
      session_(session),
      budget_(std::max(budget / kCopiesOfStoredValue, kLeastRewritingBudget)),
      keys_(*plan.schema),
      stored_(plan, session, budget_),
      defaults_(plan.listed.size()) {
  for (size_t i = 0; i < plan.listed.size(); ++i) {
    if (plan.listed[i] && starrocks::is_current_timestamp(plan.schema->columns[i])) timestamp_columns_.push_back(i);
    if (plan.listed[i] && has_row_number(*plan.schema, plan.schema->columns[i])) lists_row_number_ = true;
  }
}

bool RowRewriter::full() const { return drafts_.size() >= kRowsPerQuery; }

void RowRewriter::refuse(const Draft* draft, std::string_view why) {
  if (draft != nullptr) bad_row = draft->source;
  throw Error(ErrorKind::kBadData, fmt::format("table {}: {}", printable(plan_.table.name.text()), why));
}

/// Takes the row's values for the columns that have none yet.
void RowRewriter::read_into(Values& values, const Entry& row) {
  if (const auto problem = split_object(row.text(), fields_)) refuse(nullptr, *problem);
  const LoadPlan::LayoutPlan& layout = plan_.layouts.at(row.layout);
  for (const auto& [key, value] : fields_) {
    const auto column = layout.columns.find(std::string(key));
    if (column != layout.columns.end()) {
      if (values[column->second].empty()) values[column->second] = value;
    } else if (row.kind != EntryKind::kRemove && std::ranges::count(layout.lost, key) > 0) {
      throw Error(
          ErrorKind::kConfig,
          fmt::format("table {} was altered from outside: column {} has been renamed or dropped, but rows still "
                      "give it, and they are not stored. Undo the change; or list it in the table's "
                      "renamed-columns or exclude-columns, and start again",
                      printable(plan_.table.name.text()), printable(key)));
    }
  }
}

RowRewriter::Values RowRewriter::values_of(const Entry& row) {
  Values values(plan_.listed.size());
  read_into(values, row);
  return values;
}

/// Whether the draft is invalid without a stored row. An update that has every column that its writer knew is valid
/// alone.
bool RowRewriter::needs_a_row(const Draft& draft) const {
  const Entry& oldest = *draft.chain.back();
  return oldest.kind == EntryKind::kUpdate && !plan_.layouts.at(oldest.layout).exact;
}

void RowRewriter::refuse_missing_input(const Draft& draft, const Column& field) {
  // A partial upsert is valid in a load in which no row has this field, so it is not blamed.
  refuse(draft.source.row->kind == EntryKind::kUpdate ? &draft : nullptr,
         fmt::format("the row leaves field {} unchanged, but a load expression needs it and it is not stored; give it "
                     "a value",
                     printable(field.name)));
}

void RowRewriter::refuse_new_row(const Draft& draft, const Column& number) {
  const bool is_unique = plan_.schema->model == TableModel::kUniqueKey;
  // Several source transactions are best halved, since many may add rows.
  refuse(
      plan_.is_one_transaction ? &draft : nullptr,
      fmt::format("the source transaction adds this row and {}, but one load cannot both have a number issued in "
                  "AUTO_INCREMENT column {} and keep one. Send the two changes apart, as source.transactions: per-row "
                  "does. Or, to let the numbers change, list the column in a pipeline's lossy-columns",
                  is_unique ? "replaces a stored one" : "changes a stored one's key", printable(number.name)));
}

void RowRewriter::add(const Entry& row, TxnNumber txn) {
  STARSINK_DEBUG_ASSERT(!is_writing());
  Draft& draft = drafts_.emplace_back(Draft{.source = {&row, txn}});
  stored_.add_request();
  const std::vector<const Entry*> known_as = trace(draft);
  if (known_as.empty() || !want_stored_values(draft)) return;
  for (const Entry* key : known_as) stored_.ask_for(draft.keys.emplace_back(values_of(*key)));
  const auto takes_freed_key = [&](const Entry* link) { return selection_.takes_freed_key.contains(link); };
  if (!plan_.table.lacks_position || draft.starts_whole || std::ranges::none_of(draft.chain, takes_freed_key)) return;
  draft.freed_key = values_of(row);
  stored_.ask_for(draft.freed_key);
  for (size_t i = 0; i < plan_.listed.size(); ++i) {
    if (plan_.listed[i] && !plan_.schema->columns[i].input_only) stored_.want(i);
  }
}

/// Follows the row back through the batch, and fills the draft's chain. Returns an entry for each key under which the
/// row may be stored, likeliest first, or none if the batch has deleted it.
std::vector<const Entry*> RowRewriter::trace(Draft& draft) {
  const auto predecessor_of = [&](const Entry* later) {
    const auto link = selection_.predecessors.find(later);
    return link == selection_.predecessors.end() ? nullptr : link->second;
  };
  std::vector<const Entry*> known_as;
  const Entry* first_key = draft.source.row;
  for (const Entry* link = first_key; link != nullptr; link = predecessor_of(link)) {
    if (link->kind == EntryKind::kRemove) {
      if (draft.starts_whole) return {};
      if (draft.chain.empty()) draft.chain.push_back(link);
      if (!plan_.table.partial() && needs_a_row(draft))
        refuse(&draft, "the update leaves columns unchanged, but its row has been deleted; send the whole row");
      return {};
    }
    if (!draft.starts_whole) {
      draft.chain.push_back(link);
      draft.starts_whole = !plan_.builds_on_another(*link);
    }
    // A whole row has no use for earlier values, but its number may be stored under an earlier key.
    if (draft.starts_whole && !plan_.carries_numbers) break;
    const Entry* const earlier = predecessor_of(link);
    if (!link->moved || earlier == nullptr || earlier->kind != EntryKind::kRemove) continue;
    // An earlier run may have made this move, and left the row under the new key.
    if (plan_.may_repeat && !selection_.takes_freed_key.contains(link)) known_as.push_back(link);
    link = first_key = earlier;
  }
  known_as.insert(plan_.table.trusts_new_key() ? known_as.end() : known_as.begin(), first_key);
  return known_as;
}

/// Marks the columns whose stored values the draft may need, and returns whether there are any.
bool RowRewriter::want_stored_values(const Draft& draft) {
  const auto& columns = plan_.schema->columns;
  // Under a merge condition, the stored row also decides which of several changes apply.
  const bool conditional = !plan_.table.settings.merge_condition.empty() && draft.chain.size() > 1;
  if (draft.starts_whole && !conditional && !lists_row_number_) return false;

  Values values(columns.size());
  for (const Entry* link : draft.chain) read_into(values, *link);
  bool wants_any = false;
  for (size_t i = 0; i < columns.size(); ++i) {
    const bool kept = values[i].empty() && (!draft.starts_whole || has_row_number(*plan_.schema, columns[i]));
    if (!plan_.listed[i] || !(kept || conditional)) continue;
    if (!columns[i].input_only) {
      stored_.want(i);
      wants_any = true;
    } else if (kept) {
      refuse_missing_input(draft, columns[i]);
    }
  }
  return wants_any;
}

const std::vector<std::string>* RowRewriter::look_up(const Draft& draft) {
  for (const Values& key : draft.keys) {
    if (const ReadBack::Row* found = stored_.find(key)) return found;
  }
  return nullptr;
}

/// Like `look_up`, but refuses a draft that cannot do without the stored row.
const std::vector<std::string>* RowRewriter::find_stored(const Draft& draft) {
  const std::vector<std::string>* stored = look_up(draft);
  if (stored == nullptr && !draft.keys.empty() && needs_a_row(draft)) refuse(&draft, kNoRowToUpdate);
  return stored;
}

/// Returns how many rows at the start of the chain give values. The others lose to the stored row under the merge
/// condition. If even the latest loses, the server drops the result, so it does not matter what that holds.
size_t RowRewriter::count_applied(const Draft& draft, const std::vector<std::string>* stored) {
  const auto condition = plan_.schema->find(plan_.table.settings.merge_condition);
  if (!condition || stored == nullptr || draft.chain.size() == 1) return draft.chain.size();
  const auto rank = [&](std::string_view json) {
    return json.empty() || json == kNull ? std::nullopt
                                         : std::optional(ordinal(plan_.schema->columns[*condition].type, json));
  };
  const auto loser = std::ranges::find_if(
      draft.chain, [&](const Entry* link) { return rank(values_of(*link)[*condition]) < rank((*stored)[*condition]); });
  return loser == draft.chain.begin() ? draft.chain.size() : static_cast<size_t>(loser - draft.chain.begin());
}

/// Stops if the stated values are those of the row under the freed key, and not of the row that is to move there. An
/// earlier run has then made the move, and the row to move is another one.
void RowRewriter::demand_not_moved_yet(const Draft& draft, const Values& stated,
                                       const std::vector<std::string>& stored) {
  const ReadBack::Row* found = stored_.find(draft.freed_key);
  if (found == nullptr) return;
  bool has_moved = false;
  for (size_t i = 0; i < stated.size(); ++i) {
    if (stated[i].empty() || plan_.schema->columns[i].key || (*found)[i] == stored[i]) continue;
    const std::string value = text_of(stated[i]);
    if (value == text_of(stored[i])) return;
    has_moved = has_moved || value == text_of((*found)[i]);
  }
  if (!has_moved) return;
  throw BatchFault(
      ErrorKind::kConfig,
      fmt::format("table {}: a key change that leaves values out seems to have been made before, and would now "
                  "take another row's values. If an earlier run has loaded this input, take it out of the "
                  "inputs. Only if none has, let starsink keep a position. {}",
                  printable(plan_.table.name.text()), how_to_allow_positions(plan_.table.name.database)));
}

RowRewriter::Values RowRewriter::merge(const Draft& draft) {
  const std::vector<std::string>* stored = find_stored(draft);
  const size_t applied = count_applied(draft, stored);
  Values values(plan_.listed.size());
  for (size_t i = 0; i < applied; ++i) read_into(values, *draft.chain[i]);
  if (stored != nullptr && !draft.freed_key.empty()) demand_not_moved_yet(draft, values, *stored);

  const bool replaces_stored = draft.starts_whole && applied == draft.chain.size();
  for (size_t i = 0; stored != nullptr && i < values.size(); ++i) {
    const Column& column = plan_.schema->columns[i];
    if (!values[i].empty() || (replaces_stored && !has_row_number(*plan_.schema, column))) continue;
    if (column.input_only && plan_.listed[i]) refuse_missing_input(draft, column);
    if ((*stored)[i].empty()) continue;
    values[i] = (*stored)[i];
    if ((values[i].front() == '[' || values[i].front() == '{') && !is_json(values[i])) {
      refuse(&draft,
             fmt::format("the stored value of column {} does not read back as JSON; have the source send whole rows",
                         printable(column.name)));
    }
  }
  return values;
}

/// The server stores NULL for a column that the load names and a row lacks, so this writes the default into the row.
void RowRewriter::fill_defaults(Values& values, const Draft& draft) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Column& column = plan_.schema->columns[i];
    if (!plan_.listed[i] || !values[i].empty()) continue;
    if (draft.source.row->kind == EntryKind::kRemove) {
      if (!column.nullable) values[i] = filler(column.type);
    } else if (plan_.carries_numbers && column.auto_increment) {
      refuse_new_row(draft, column);
    } else if (starrocks::is_computed(column)) {
      refuse(nullptr,
             fmt::format(
                 "some rows give column {} and some leave it to the server, which one load cannot do; give it in all "
                 "rows of a source transaction, or in none",
                 printable(column.name)));
    } else if (column.default_value) {
      if (defaults_[i].empty()) defaults_[i] = json_of_stored(column.type, column.default_value);
      values[i] = defaults_[i];
    }
  }
}

void RowRewriter::append_json(std::string& out, const Values& values, bool removes) const {
  out += '{';
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].empty()) continue;
    append_json_string(out, plan_.schema->columns[i].name);
    out.append(":").append(values[i]).append(",");
  }
  if (removes) out += R"("__op":1)";
  if (out.ends_with(',')) out.pop_back();
  out += "}\n";
}

Task<> RowRewriter::write(std::string& out, std::deque<std::string>& later) {
  std::string row;
  for (size_t bytes = 0; written_ < drafts_.size(); ++written_) {
    if (bytes >= budget_) co_return;
    const Draft& draft = drafts_[written_];
    if (!draft.keys.empty()) co_await stored_.hold(written_);
    Values values = merge(draft);
    for (const size_t i : timestamp_columns_) {
      if (!defaults_[i].empty() || !values[i].empty() || draft.source.row->kind == EntryKind::kRemove) continue;
      const std::string now = co_await current_timestamp_for(session_, plan_.schema->columns[i]);
      defaults_[i] = json_string(now);
    }
    fill_defaults(values, draft);
    row.clear();
    append_json(row, values, draft.source.row->kind == EntryKind::kRemove);
    bytes += row.size();
    if (row.size() > kLargeRowBytes || (!later.empty() && later.back().size() + row.size() > kLargeRowBytes)) {
      later.push_back(std::move(row));
    } else {
      (later.empty() ? out : later.back()) += row;
    }
  }
  forget_drafts();
}

Task<bool> RowRewriter::has_number_at_stake() {
  bool is_at_stake = false;
  for (size_t i = 0; i < drafts_.size() && !is_at_stake; ++i) {
    co_await stored_.hold(i);
    const std::vector<std::string>* stored = find_stored(drafts_[i]);
    if (stored == nullptr) continue;
    is_at_stake = plan_.schema->model == TableModel::kUniqueKey ||
                  keys_.make(Values(stored->begin(), stored->end())) != keys_.make(values_of(*drafts_[i].source.row));
  }
  forget_drafts();
  co_return is_at_stake;
}

Task<> RowRewriter::find_rowless_updates(std::unordered_set<const Entry*>& found) {
  for (size_t i = 0; i < drafts_.size(); ++i) {
    const Draft& draft = drafts_[i];
    if (draft.keys.empty()) continue;
    co_await stored_.hold(i);
    if (look_up(draft) != nullptr) continue;
    // The oldest link is the first change of its key. Without it, the next one is.
    for (auto link = draft.chain.rbegin(); link != draft.chain.rend(); ++link) {
      const Entry& row = **link;
      if (row.kind != EntryKind::kUpdate || row.moved || plan_.layouts.at(row.layout).exact) break;
      found.insert(&row);
      // A whole row that has lost to this one under the merge condition is not in the chain.
      if (!plan_.table.settings.merge_condition.empty()) break;
    }
  }
  forget_drafts();
}

void RowRewriter::forget_drafts() {
  drafts_.clear();
  stored_.clear();
  written_ = 0;
}

}  // namespace starsink::sink
