#include "pipeline/mapping/migration_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/text.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/stale_values.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMostKnownMigrations = 10'000;
constexpr size_t kMostStoredMigrations = 16;
constexpr size_t kMostStoredSwaps = 16;
constexpr size_t kMostStoredAlterBytes = 8192;

size_t alter_bytes(const Migration& migration) {
  size_t bytes = 0;
  for (const Migration::Alter& alter : migration.alters) bytes += alter.sql.size();
  return bytes;
}

/// Returns whether the record had room for all of it.
bool put_migration(TableOrigin& origin, const std::string& source, Migration migration) {
  std::erase_if(origin.migrations, [&](const auto& each) { return each.first == source || each.second.ended != 0; });
  if (migration == Migration()) return true;
  if (origin.migrations.size() >= kMostStoredMigrations) return false;
  size_t bytes = alter_bytes(migration);
  for (const auto& other : origin.migrations) bytes += alter_bytes(other.second);
  const bool fits = bytes <= kMostStoredAlterBytes;
  if (!fits) {
    migration.alters.clear();
    migration.overflowed = true;
  }
  origin.migrations.emplace_back(source, std::move(migration));
  return fits;
}

}  // namespace

std::vector<TableMapping> MigrationStore::targets_of(const SourceTable& table) const {
  std::vector<TableMapping> existing;
  for (const TableName& name : routes_.targets_of(table)) {
    if (routes_.subtask().writer.parked_error(name)) continue;
    if (TableMapping mapping = routes_.map(table, name); mapping.target->table) existing.push_back(std::move(mapping));
  }
  return existing;
}

std::optional<PastSwap> MigrationStore::find_swap(const SourceTable& table, uint64_t stamp) const {
  for (const TableMapping& mapping : targets_of(table)) {
    const std::vector<PastSwap> swaps = mapping.subtask.stored_record(*mapping.target).origin.swaps;
    if (const auto found = std::ranges::find(swaps, stamp, &PastSwap::ended); found != swaps.end()) return *found;
  }
  return std::nullopt;
}

void MigrationStore::note_swap(const SourceTable& table, PastSwap swap) {
  for (const TableMapping& mapping : targets_of(table)) {
    update_record(mapping, [&](TableRecord& record) {
      std::vector<PastSwap>& swaps = record.origin.swaps;
      if (std::ranges::count(swaps, swap.ended, &PastSwap::ended) > 0) return;
      if (swaps.size() >= kMostStoredSwaps) swaps.erase(swaps.begin());
      swaps.push_back(swap);
    });
  }
}

Migration MigrationStore::load(const SourceTable& table) {
  {
    const std::lock_guard lock(shared_.mutex);
    const auto known = shared_.tables.find(table.full_id());
    if (known != shared_.tables.end() && !known->second.is_stored) return known->second.migration;
  }
  Migration found;
  for (const TableMapping& mapping : targets_of(table)) {
    for (auto& [source, migration] : mapping.subtask.stored_record(*mapping.target).origin.migrations) {
      if (source == origin_name(table)) found = std::move(migration);
    }
  }
  remember(table, {found, /*is_stored=*/true});
  return found;
}

bool MigrationStore::is_mirrored_to(const SourceTable& table, const std::string& shadow) {
  const auto says_so = [&](const Migration& migration) { return migration.mirrored && migration.shadow == shadow; };
  {
    const std::lock_guard lock(shared_.mutex);
    const auto known = shared_.tables.find(table.full_id());
    if (known != shared_.tables.end()) return says_so(known->second.migration);
  }
  return says_so(load(table));
}

void MigrationStore::save(const SourceTable& table, const Migration& migration, bool is_past) {
  if (routes_.traits().trial) {
    if (migration != load(table)) throw DdlNeeded{};
    return;
  }
  const std::vector<TableMapping> targets = is_past ? std::vector<TableMapping>() : targets_of(table);
  // A dry run changes no record.
  bool is_stored = !targets.empty() && !routes_.subtask().dry_run;
  for (const TableMapping& mapping : targets) {
    bool fits = false;
    const auto put = [&](TableRecord& record) { fits = put_migration(record.origin, origin_name(table), migration); };
    is_stored = update_record(mapping, put) && fits && is_stored;
    if (fits) continue;
    StaleValues(mapping).note_lost_statements();
    mapping.subtask.job.warn_once(
        fmt::format("{}: its record has no room for the online schema change of {}, so a restart before the swap may "
                    "make the run stop there",
                    printable(mapping.target->name.text()), printable(table.id)));
  }
  remember(table, {migration, is_stored});
}

void MigrationStore::remember(const SourceTable& table, Migrations::Known known) {
  const std::lock_guard lock(shared_.mutex);
  if (shared_.tables.size() >= kMostKnownMigrations) {
    std::erase_if(shared_.tables,
                  [](const auto& each) { return each.second.is_stored || each.second.migration.ended != 0; });
    if (shared_.tables.size() >= kMostKnownMigrations) shared_.tables.clear();
  }
  shared_.tables[table.full_id()] = std::move(known);
}

}  // namespace starsink::pipeline
