#include "sink/bodies/load_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "base/column_index.h"
#include "base/text.h"
#include "sink/rows/load_options.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

/// An FE takes 32 KB of headers in all.
constexpr size_t kMaxColumnsHeader = 28'000;

struct LayoutUse {
  bool upserts = false;
  bool removes = false;
  bool updates = false;
  bool moves = false;
};

std::unordered_map<uint32_t, LayoutUse> layouts_used(const TableRows& rows, std::span<const EntryRun> runs,
                                                     const std::function<void()>& trim) {
  std::unordered_map<uint32_t, LayoutUse> used;
  LayoutUse* use = nullptr;
  uint32_t last = 0;
  for (RowCursor cursor(rows.mixed_layouts ? runs : runs.first(1)); !cursor.done(); cursor.next()) {
    cursor.prefetch();
    const Entry& row = cursor.row();
    if (use == nullptr || row.layout != last) use = &used[last = row.layout];
    (row.kind == EntryKind::kUpsert   ? use->upserts
     : row.kind == EntryKind::kRemove ? use->removes
                                      : use->updates) = true;
    if (row.moved) use->moves = true;
    if (cursor.index() % 4096 == 0) trim();
  }
  return used;
}

/// Returns the name of a layout's column after this writer's schema changes up to transaction `txn`; empty if one of
/// them dropped the column.
std::string after_own_changes(std::string name, uint32_t layout, TxnNumber txn, const LogDictionary& dictionary) {
  for (const SchemaStep& step : std::span(dictionary.changes).subspan(dictionary.changes_before[layout])) {
    if (step.txn > txn || step.table != dictionary.layouts[layout]->table) continue;
    const auto* rename = std::get_if<RenameColumn>(step.change);
    const auto* drop = std::get_if<DropColumn>(step.change);
    if (rename != nullptr && equals_ignoring_case(rename->from, name)) name = rename->to;
    if (drop != nullptr && equals_ignoring_case(drop->name, name)) return {};
  }
  return name;
}

/// Whether a `columns` header can carry these names. An FE, which plans multi-table loads, reads headers as Latin-1.
bool header_can_carry(std::string_view names, const Config& config) {
  return names.size() <= kMaxColumnsHeader && (!config.multi_table || is_ascii(names));
}

/// Returns the current name of a layout's column, after other subtasks' changes too. It is empty if the column was
/// dropped, and nullopt if no known change explains its absence.
std::optional<std::string> current_name(const std::string& original, uint32_t layout, TxnNumber txn,
                                        const ColumnIndex& columns, const LogDictionary& dictionary) {
  const auto is_resolved = [&](const std::string& name) { return name.empty() || columns.find(name); };
  std::string name = after_own_changes(original, layout, txn, dictionary);
  if (is_resolved(name)) return name;
  name = dictionary.layouts[layout]->table->successor(name).value_or(name);
  if (is_resolved(name)) return name;
  // Another process of the job may already have made a change that this writer has only queued.
  name = after_own_changes(original, layout, std::numeric_limits<TxnNumber>::max(), dictionary);
  return is_resolved(name) ? std::optional(name) : std::nullopt;
}

}  // namespace

LoadPlan::LoadPlan(const TableRows& rows, std::span<const EntryRun> runs, SchemaRef current, const Selection& selection,
                   const LogDictionary& dictionary, const std::function<void()>& trim, const Config& config,
                   bool may_carry_numbers)
    : table(*rows.table), schema(std::move(current)), listed(schema->columns.size()) {
  const auto& columns = schema->columns;
  const auto used = layouts_used(rows, runs, trim);

  // The load names every column that any layout lists. `supplied` holds the columns that each layout lists itself.
  std::unordered_map<uint32_t, std::vector<bool>> supplied;
  std::optional<ColumnIndex> by_name;
  for (const auto& [number, use] : used) {
    const RowLayout& layout = *dictionary.layouts[number];
    LayoutPlan& plan = layouts[number];
    auto& has = supplied[number] = std::vector<bool>(columns.size());
    std::vector<bool> taken(columns.size());
    plan.upserts_verbatim = plan.updates_are_whole = plan.exact = layout.exact;
    plan.removes_verbatim = true;
    for (size_t i = 0; i < layout.listed.size(); ++i) {
      const std::string& name = layout.schema->columns[i].name;
      std::optional<size_t> index = i;
      if (layout.schema != schema) {
        if (!by_name) by_name.emplace(*schema);
        const auto called = current_name(name, number, runs.front().txn, *by_name, dictionary);
        if (!called) plan.lost.push_back(json_string(name));
        index = by_name->find(called.value_or(""));
      }
      if (!index || columns[*index].name != name) plan.upserts_verbatim = plan.removes_verbatim = false;
      if (!index) continue;
      if (taken[*index]) {
        throw Error(ErrorKind::kConfig, fmt::format("table {}: another subtask gave the name {} to a different column "
                                                    "while rows were in the buffer; restart",
                                                    printable(table.name.text()), printable(columns[*index].name)));
      }
      taken[*index] = true;
      plan.columns.emplace(json_string(name), *index);
      if (layout.listed[i]) listed[*index] = has[*index] = true;
    }
  }
  std::string all_names;
  for (const auto& column : columns) all_names += '`' + column.name + "`,";
  // List every column if a partial row follows a delete, because it must not inherit the stored values. Do so too if
  // the names do not fit a header, because a load without that header names every column.
  const bool lists_all = selection.revives || (!table.partial() && !header_can_carry(all_names, config));
  // An update must also keep the stored values of columns that its writer does not know.
  const auto any_layout = [&](bool LayoutUse::* use) {
    return std::ranges::any_of(used, [&](const auto& entry) { return entry.second.*use; });
  };
  const bool updates = any_layout(&LayoutUse::updates);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].generated || has_row_number(*schema, columns[i])) continue;
    if (updates || (lists_all && !columns[i].auto_increment)) listed[i] = true;
  }
  plan_numbers(may_carry_numbers && !table.may_renumber &&
               (schema->model == TableModel::kUniqueKey || any_layout(&LayoutUse::moves)));
  is_one_transaction = runs.front().txn == runs.back().txn;
  may_repeat = config.semantic != Semantic::kExactlyOnce || table.expects_repeats;
  list_inputs_of_expressions();

  for (auto& [number, plan] : layouts) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!listed[i] || supplied[number][i]) continue;
      plan.updates_are_whole = false;
      if (is_optional(columns[i], table.partial())) plan.upserts_verbatim = false;
      if (!columns[i].nullable && !plan.columns.contains(json_string(columns[i].name))) plan.removes_verbatim = false;
    }
    const LayoutUse& use = used.at(number);
    if ((use.updates && !plan.updates_are_whole) || ((use.upserts || use.updates) && !plan.upserts_verbatim) ||
        (use.removes && !plan.removes_verbatim))
      all_verbatim = false;
  }
  // Rewritten rows are sent after the others. A REPLACE column takes the last row of its key, so an aggregate table
  // rewrites all rows to keep their order.
  if (!all_verbatim && schema->model == TableModel::kAggregate) {
    for (auto& [number, plan] : layouts) plan.upserts_verbatim = false;
  }
}

void LoadPlan::plan_numbers(bool may_carry) {
  const auto& columns = schema->columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!has_row_number(*schema, columns[i])) continue;
    carries_numbers = may_carry && !listed[i];
    listed[i] = listed[i] || carries_numbers;
    keeps_numbers = !listed[i] && !table.partial() && schema->model == TableModel::kPrimaryKey;
  }
  // A whole row resets the columns that it leaves out, which a partial update does only for those that it names.
  for (size_t i = 0; keeps_numbers && i < columns.size(); ++i) {
    if (!columns[i].generated && !starrocks::is_computed(columns[i])) listed[i] = true;
  }
}

void LoadPlan::list_inputs_of_expressions() {
  for (const ColumnMapping& mapping : table.mappings) {
    const auto column = schema->find(mapping.column);
    const auto is_given = [&](const std::string& field) { return listed[schema->find(field).value()]; };
    // A partial update leaves the column alone if its rows have none of the fields.
    if (!column || (table.partial() && !mapping.fields.empty() && std::ranges::none_of(mapping.fields, is_given)))
      continue;
    for (const std::string& field : mapping.fields) listed[schema->find(field).value()] = true;
    computed.push_back(starrocks::quoted_name(schema->columns[*column].name) + '=' + mapping.expression);
  }
}

bool LoadPlan::verbatim(const Entry& row) const {
  const LayoutPlan& plan = layouts.at(row.layout);
  if (row.kind == EntryKind::kRemove) return plan.removes_verbatim;
  return plan.upserts_verbatim && (row.kind == EntryKind::kUpsert || plan.updates_are_whole);
}

bool LoadPlan::builds_on_another(const Entry& row) const {
  return row.kind == EntryKind::kUpdate ? !layouts.at(row.layout).updates_are_whole
                                        : row.kind == EntryKind::kUpsert && table.partial();
}

starrocks::Headers LoadPlan::headers(const Config& config) const {
  starrocks::Headers lines = common_load_headers(config);
  // The server's 100 MB limit on JSON adds up over a table's requests.
  lines.insert(lines.end(), {"format: json", "ignore_json_size: true"});
  if (config.compression == Compression::kLz4) lines.emplace_back("compression: lz4_frame");
  if (config.compression == Compression::kZstd) lines.emplace_back("compression: zstd");
  const bool partial = table.partial() || keeps_numbers;
  if (partial) lines.emplace_back("partial_update: true");
  // In column mode a partial update adds no row.
  if (keeps_numbers) std::erase_if(lines, [](const auto& line) { return line.starts_with("partial_update_mode:"); });
  if (const auto condition = schema->find(table.settings.merge_condition)) {
    lines.push_back("merge_condition: " + schema->columns[*condition].name);
  }

  std::vector<std::string> terms;
  std::vector<std::string> mappings = computed;
  bool as_server_assumes = !partial && computed.empty() && header_can_carry(table.settings.merge_condition, config);
  for (size_t i = 0; i < listed.size(); ++i) {
    const Column& column = schema->columns[i];
    if (listed[i] == (column.generated || column.auto_increment)) as_server_assumes = false;
    if (!listed[i]) continue;
    terms.push_back(starrocks::quoted_name(column.name));
    // Without this the server stores the hex digits themselves.
    if (column.type.kind == TypeKind::kVarbinary && column.type.array_depth == 0)
      mappings.push_back(fmt::format("{0}=to_binary({0},'hex')", terms.back()));
  }
  terms.insert(terms.end(), mappings.begin(), mappings.end());
  if (const std::string whole = join(terms, ","); header_can_carry(whole, config)) {
    lines.push_back("columns: " + whole);
  } else if (const std::string least = join(mappings, ","); as_server_assumes && header_can_carry(least, config)) {
    // If the header has only expressions, the server takes the fields from the columns of the table.
    if (!least.empty()) lines.push_back("columns: " + least);
  } else {
    throw Error(ErrorKind::kConfig,
                fmt::format("table {}: this load must put its columns' names and load expressions in a header, which "
                            "takes 28 KB, and in multi-table mode only ASCII; reword them, or do without partial "
                            "updates, VARBINARY and AUTO_INCREMENT columns",
                            printable(table.name.text())));
  }
  return lines;
}

}  // namespace starsink::sink
