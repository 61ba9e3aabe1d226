#include "pipeline/state/letter_index.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <system_error>

#include "base/descriptor.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::pipeline {
namespace {

constexpr int64_t kIndexApplication = 0x73736C69;  // "ssli"
constexpr int64_t kIndexVersion = 1;
constexpr size_t kFilterBits = size_t{1} << 24;
/// How many changes are kept after a letter whose keys cannot be read, and how many for all such letters together.
constexpr int64_t kChangesPerBlindLetter = 100'000;
constexpr int64_t kMaxUnwatchedChanges = 1'000'000;

std::array<uint32_t, 4> filter_bits(const Digest& key) {
  auto bits = std::bit_cast<std::array<uint32_t, 4>>(key);
  for (uint32_t& bit : bits) bit %= kFilterBits;
  return bits;
}

/// SQLite would create the file for everyone to read. If this fails, SQLite reports why.
std::string created_privately(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return path;
}

void require_known_version(SqliteFile& file, const std::string& path) {
  if (file.number("PRAGMA application_id") == kIndexApplication && file.number("PRAGMA user_version") == kIndexVersion)
    return;
  throw Error(ErrorKind::kConfig, fmt::format("{} is not a dead-letter index of version {}; upgrade starsink",
                                              printable(path), kIndexVersion));
}

}  // namespace

LetterIndex::LetterIndex(SqliteFile file) : file_(std::move(file)), key_filter_(kFilterBits) {}

std::unique_ptr<LetterIndex> LetterIndex::open_to_read(const std::string& path) {
  if (::access(path.c_str(), R_OK | W_OK) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(ErrorKind::kIo,
                fmt::format("cannot use {}, the index of the dead-letter file: {}. Check its permissions",
                            printable(path), cause));
  }
  SqliteFile file(path, SqliteFile::Access::kRead);
  if (file.number("SELECT count(*) FROM sqlite_master") == 0) return nullptr;
  require_known_version(file, path);
  return std::unique_ptr<LetterIndex>(new LetterIndex(std::move(file)));
}

LetterIndex::LetterIndex(const std::string& path) : file_(created_privately(path)), key_filter_(kFilterBits) {
  file_.transact([&] {
    if (file_.number("SELECT count(*) FROM sqlite_master") == 0) create_tables();
  });
  require_known_version(file_, path);
  file_.execute("PRAGMA journal_mode = WAL");
}

void LetterIndex::create_tables() {
  file_.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kIndexApplication, kIndexVersion).c_str());
  file_.run("CREATE TABLE letters (id PRIMARY KEY, moment, place) WITHOUT ROWID");
  file_.run("CREATE INDEX letters_by_age ON letters (moment, place)");
  file_.run(
      "CREATE TABLE watches (number INTEGER PRIMARY KEY, key, letter, target, moment, place, UNIQUE (key, letter))");
  file_.run("CREATE INDEX watches_by_age ON watches (key, moment, place)");
  file_.run("CREATE INDEX watches_by_letter ON watches (letter)");
  file_.run(
      "CREATE TABLE changes (key, moment, place, kind, columns, PRIMARY KEY (key, moment, place, kind)) WITHOUT ROWID");
  file_.run("CREATE TABLE marks (target, kind, moment, place, PRIMARY KEY (target, kind)) WITHOUT ROWID");
  file_.run(
      "CREATE TABLE fed (letter, target, cluster, base, keyless, source, position, PRIMARY KEY (letter, target, "
      "cluster)) WITHOUT ROWID");
  file_.run("CREATE TABLE filed (letter PRIMARY KEY) WITHOUT ROWID");
  file_.run("CREATE TABLE facts (name PRIMARY KEY, value) WITHOUT ROWID");
  file_.run("CREATE TABLE budget (changes_left, changes_granted)");
  file_.run("INSERT INTO budget VALUES (0, 0)");
  file_.run("CREATE TABLE mended (number INTEGER PRIMARY KEY, letter, target, time, line)");
  file_.run("CREATE INDEX mended_by_letter ON mended (letter, target)");
  file_.run("CREATE TABLE undone (letter, target, cluster, PRIMARY KEY (letter, target, cluster)) WITHOUT ROWID");
  file_.run(
      "CREATE TABLE origins (source, letter, start, finish, position, digest, PRIMARY KEY (source, letter)) WITHOUT "
      "ROWID");
  file_.run("CREATE INDEX origins_by_rows ON origins (source, digest, start)");
  file_.run("CREATE TABLE copies (letter, way, digest, amount, PRIMARY KEY (letter, way, digest)) WITHOUT ROWID");
}

void LetterIndex::transact(const std::function<void()>& work, bool durable) {
  file_.execute(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  file_.transact([&] {
    refresh();
    const int64_t left_before = changes_left_;
    work();
    if (changes_left_ != left_before) file_.run("UPDATE budget SET changes_left = ?", {changes_left_});
  });
}

void LetterIndex::refresh() {
  changes_left_ = file_.number("SELECT changes_left FROM budget");
  file_.run("SELECT number, key, target FROM watches WHERE number > ? ORDER BY number", {last_watch_}, [&](auto row) {
    last_watch_ = row.number(0);
    Digest key;
    row.bytes(1).copy(key.bytes.data(), key.bytes.size());
    for (const uint32_t bit : filter_bits(key)) key_filter_[bit] = true;
    if (!watched_tables_.contains(row.bytes(2))) watched_tables_.emplace(row.bytes(2));
  });
}

Stamp LetterIndex::read_stamp(const char* sql, SqliteFile::Arguments arguments) {
  Stamp stamp;
  file_.run(sql, arguments, [&](auto row) { stamp = {row.number(0), row.number(1)}; });
  return stamp;
}

int64_t LetterIndex::latest_moment() {
  return std::max({file_.number("SELECT max(moment) FROM letters"), file_.number("SELECT max(moment) FROM changes"),
                   file_.number("SELECT max(moment) FROM marks")});
}

std::optional<Stamp> LetterIndex::stamp_of(std::string_view letter) {
  const Stamp stamp = read_stamp("SELECT moment, place FROM letters WHERE id = ?", {letter});
  return stamp == Stamp() ? std::nullopt : std::optional(stamp);
}

void LetterIndex::put(std::string_view letter, Stamp stamp) {
  file_.run("REPLACE INTO letters VALUES (?, ?, ?)", {letter, stamp.moment, stamp.place});
  file_.run("UPDATE watches SET moment = ?2, place = ?3 WHERE letter = ?1", {letter, stamp.moment, stamp.place});
}

void LetterIndex::watch(std::string_view letter, std::string_view table, const Digest& key, Stamp stamp) {
  file_.run(
      "INSERT INTO watches VALUES (NULL, ?, ?, ?, ?4, ?5) ON CONFLICT (key, letter) DO UPDATE SET moment = ?4, place = "
      "?5",
      {key.view(), letter, table, stamp.moment, stamp.place});
}

bool LetterIndex::watches(std::string_view letter, const Digest& key) {
  return file_.number("SELECT 1 FROM watches WHERE key = ? AND letter = ?", {key.view(), letter}) != 0;
}

void LetterIndex::watch_all_keys() {
  if (file_.number("SELECT changes_granted FROM budget") >= kMaxUnwatchedChanges) {
    file_.run("DELETE FROM changes WHERE key NOT IN (SELECT key FROM watches)");
    file_.run("REPLACE INTO marks SELECT target, ?, moment, place FROM marks WHERE kind = ?",
              {static_cast<int64_t>(TableMark::kUnlisted), static_cast<int64_t>(TableMark::kWritten)});
    file_.run("UPDATE budget SET changes_granted = 0");
  }
  file_.run("UPDATE budget SET changes_granted = changes_granted + ?", {kChangesPerBlindLetter - changes_left_});
  changes_left_ = kChangesPerBlindLetter;
}

bool LetterIndex::was_fed(std::string_view letter, std::string_view table, std::string_view cluster) {
  return file_.number("SELECT 1 FROM fed WHERE letter = ? AND target = ? AND cluster = ? AND position = 0",
                      {letter, table, cluster}) != 0;
}

void LetterIndex::note_fed(const Feeding& feeding, std::string_view cluster) {
  file_.run("REPLACE INTO fed VALUES (?, ?, ?, ?, ?, ?, ?)",
            {feeding.letter, feeding.table.text(), cluster, feeding.table.database,
             static_cast<int64_t>(feeding.keyless), feeding.partition, static_cast<int64_t>(feeding.offset)});
}

void LetterIndex::forget_fed(std::string_view letter, std::string_view table, std::string_view cluster) {
  file_.run("DELETE FROM fed WHERE letter = ? AND target = ? AND cluster = ?", {letter, table, cluster});
}

void LetterIndex::forget_doubt(std::string_view letter, std::string_view table, std::string_view cluster) {
  file_.run("DELETE FROM fed WHERE letter = ?1 AND (length(?2) = 0 OR target = ?2) AND cluster = ?3 AND position != 0",
            {letter, table, cluster});
}

void LetterIndex::forget_keyless(std::string_view table, std::string_view cluster) {
  file_.run("DELETE FROM fed WHERE target = ? AND cluster = ? AND keyless", {table, cluster});
}

std::vector<Feeding> LetterIndex::read_feedings(const char* sql, SqliteFile::Arguments arguments) {
  std::vector<Feeding> found;
  file_.run(sql, arguments, [&](auto row) {
    const std::string database(row.bytes(3));
    found.push_back({.letter = std::string(row.bytes(0)),
                     .table = {database, std::string(row.bytes(1).substr(database.size() + 1))},
                     .keyless = row.number(4) != 0,
                     .partition = std::string(row.bytes(5)),
                     .offset = static_cast<uint64_t>(row.number(6))});
  });
  return found;
}

std::vector<Feeding> LetterIndex::feedings(std::string_view letter, std::string_view cluster) {
  return read_feedings("SELECT * FROM fed WHERE letter = ? AND cluster = ?", {letter, cluster});
}

std::vector<Feeding> LetterIndex::feedings_to_check(std::string_view cluster) {
  return read_feedings(
      "SELECT * FROM fed WHERE cluster = ? AND keyless GROUP BY target, CASE position WHEN 0 THEN 0 ELSE letter END",
      {cluster});
}

void LetterIndex::add_mended(const UndoneLetter& letter, const std::vector<std::string>& lines, bool restart) {
  if (restart) file_.run("DELETE FROM mended WHERE letter = ? AND target = ?", {letter.letter, letter.table});
  for (const std::string& line : lines) {
    file_.run("INSERT INTO mended VALUES (NULL, ?, ?, ?, ?)",
              {letter.letter, letter.table, static_cast<int64_t>(letter.time), line});
  }
}

bool LetterIndex::has_mended() { return file_.number("SELECT 1 FROM mended LIMIT 1") != 0; }

bool LetterIndex::has_mended(std::string_view letter, std::string_view table) {
  return file_.number("SELECT 1 FROM mended WHERE letter = ? AND target = ? LIMIT 1", {letter, table}) != 0;
}

std::vector<std::string> LetterIndex::mended_lines(std::string_view letter, std::string_view table, int64_t& next) {
  std::vector<std::string> lines;
  file_.run("SELECT number, line FROM mended WHERE letter = ? AND target = ? AND number >= ? ORDER BY number LIMIT 16",
            {letter, table, next}, [&](auto row) {
              next = row.number(0) + 1;
              lines.emplace_back(row.bytes(1));
            });
  return lines;
}

void LetterIndex::set_undone(std::string_view letter, std::string_view table, std::string_view cluster, bool undone) {
  file_.run(undone ? "INSERT OR IGNORE INTO undone VALUES (?, ?, ?)"
                   : "DELETE FROM undone WHERE letter = ? AND target = ? AND cluster = ?",
            {letter, table, cluster});
}

std::vector<UndoneLetter> LetterIndex::undone(std::string_view cluster) {
  std::vector<UndoneLetter> letters;
  file_.run(
      "SELECT letter, target, (SELECT time FROM mended WHERE letter = id AND mended.target = undone.target LIMIT 1) "
      "FROM undone JOIN letters ON id = letter WHERE cluster = ? ORDER BY moment, place",
      {cluster}, [&](auto row) {
        letters.push_back({std::string(row.bytes(0)), std::string(row.bytes(1)), static_cast<uint64_t>(row.number(2))});
      });
  return letters;
}

void LetterIndex::put_origin(std::string_view partition, const LetterOrigin& origin, const Digest& rows) {
  file_.run("REPLACE INTO origins VALUES (?, ?, ?, ?, ?, ?)",
            {partition, origin.letter, static_cast<int64_t>(origin.first_place),
             static_cast<int64_t>(origin.last_place), static_cast<int64_t>(origin.offset), rows.view()});
}

std::string LetterIndex::letter_from(std::string_view partition, const Digest& rows, uint64_t first_place,
                                     uint64_t last_place, int64_t moment) {
  std::string letter;
  file_.run(
      "SELECT letter FROM origins JOIN letters ON id = letter WHERE source = ? AND digest = ? AND start BETWEEN ? AND "
      "? AND moment < ? ORDER BY start LIMIT 1",
      {partition, rows.view(), static_cast<int64_t>(first_place), static_cast<int64_t>(last_place), moment},
      [&](auto row) { letter = row.bytes(0); });
  return letter;
}

std::vector<LetterOrigin> LetterIndex::origins(std::string_view partition) {
  std::vector<LetterOrigin> found;
  file_.run(
      "SELECT letter, start, finish, position FROM origins JOIN letters ON id = letter WHERE source = ? ORDER BY "
      "start, moment LIMIT 100000",
      {partition}, [&](auto row) {
        const auto number = [&](int column) { return static_cast<uint64_t>(row.number(column)); };
        found.push_back({std::string(row.bytes(0)), number(1), number(2), number(3)});
      });
  return found;
}

int64_t LetterIndex::copies(const RowCopy& copy, Way way) {
  return file_.number("SELECT amount FROM copies WHERE letter = ? AND way = ? AND digest = ?",
                      {copy.letter, static_cast<int64_t>(way), copy.row.view()});
}

void LetterIndex::set_copies(const RowCopy& copy, Way way, int64_t count) {
  file_.run("REPLACE INTO copies VALUES (?, ?, ?, ?)",
            {copy.letter, static_cast<int64_t>(way), copy.row.view(), count});
}

void LetterIndex::forget_copies(std::string_view letter, Way way) {
  file_.run("DELETE FROM copies WHERE letter = ? AND way = ?", {letter, static_cast<int64_t>(way)});
}

bool LetterIndex::may_record(const std::string& table) const {
  return changes_left_ > 0 || watched_tables_.contains(table);
}

bool LetterIndex::may_record(const Digest& key) const {
  return changes_left_ > 0 || std::ranges::all_of(filter_bits(key), [&](uint32_t bit) { return key_filter_[bit]; });
}

bool LetterIndex::record(const KeyChange& change) {
  const auto [moment, place] = change.stamp;
  if (changes_left_ > 0) {
    insert(change);
    changes_left_ -= file_.number("SELECT changes()");
    return true;
  }
  const Stamp letter = read_stamp(
      "SELECT moment, place FROM watches WHERE key = ? AND (moment, place) < (?, ?) ORDER BY moment DESC, place DESC "
      "LIMIT 1",
      {change.key.view(), moment, place});
  if (letter == Stamp()) return false;
  // A busy key must not grow the index, so a change that adds nothing to an earlier one is not kept.
  const bool adds_nothing =
      file_.number(
          "SELECT 1 FROM changes WHERE key = ? AND (moment, place) > (?, ?) AND (moment, place) <= (?, ?) "
          "AND (kind = 0 OR (kind = ? AND columns = ?)) LIMIT 1",
          {change.key.view(), letter.moment, letter.place, moment, place, static_cast<int64_t>(change.kind),
           change.columns}) != 0;
  if (!adds_nothing) insert(change);
  return !adds_nothing;
}

void LetterIndex::insert(const KeyChange& change) {
  file_.run(
      "INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?)",
      {change.key.view(), change.stamp.moment, change.stamp.place, static_cast<int64_t>(change.kind), change.columns});
}

void LetterIndex::retract(const Digest& key, Stamp stamp) {
  file_.run("DELETE FROM changes WHERE key = ? AND moment = ? AND place = ?", {key.view(), stamp.moment, stamp.place});
}

std::vector<KeyChange> LetterIndex::changes_after(const Digest& key, Stamp stamp) {
  std::vector<KeyChange> changes;
  file_.run(
      "SELECT moment, place, kind, columns FROM changes WHERE key = ? AND (moment, place) > (?, ?) ORDER BY moment, "
      "place",
      {key.view(), stamp.moment, stamp.place}, [&](auto row) {
        changes.push_back({key,
                           {row.number(0), row.number(1)},
                           static_cast<KeyChange::Kind>(row.number(2)),
                           std::string(row.bytes(3))});
      });
  return changes;
}

Stamp LetterIndex::read_mark(std::string_view table, TableMark mark) {
  return read_stamp("SELECT moment, place FROM marks WHERE target = ? AND kind = ?",
                    {table, static_cast<int64_t>(mark)});
}

void LetterIndex::mark(std::string_view table, TableMark mark, Stamp stamp) {
  // Marks are compared only with letters, so one that is newer than all of them need not be written again.
  const Stamp stored = read_mark(table, mark);
  if (stored >= stamp ||
      stored > read_stamp("SELECT moment, place FROM letters ORDER BY moment DESC, place DESC LIMIT 1"))
    return;
  file_.run("REPLACE INTO marks VALUES (?, ?, ?, ?)", {table, static_cast<int64_t>(mark), stamp.moment, stamp.place});
}

bool LetterIndex::marked_after(std::string_view table, TableMark mark, Stamp stamp) {
  return read_mark(table, mark) > stamp;
}

std::string LetterIndex::fact(std::string_view name) {
  std::string value;
  file_.run("SELECT value FROM facts WHERE name = ?", {name}, [&](auto row) { value = row.bytes(0); });
  return value;
}

void LetterIndex::set_fact(std::string_view name, std::string_view value) {
  file_.run("REPLACE INTO facts VALUES (?, ?)", {name, value});
}

bool LetterIndex::is_filed(std::string_view letter) {
  return file_.number("SELECT 1 FROM filed WHERE letter = ?", {letter}) != 0;
}

void LetterIndex::note_filed(std::string_view letter) { file_.run("INSERT OR IGNORE INTO filed VALUES (?)", {letter}); }

void LetterIndex::clear_filed() { file_.run("DELETE FROM filed"); }

}  // namespace starsink::pipeline
