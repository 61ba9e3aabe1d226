#include "sources/kafka/transactions/read_tables.h"

#include <algorithm>
#include <string_view>

namespace starsink::sources::kafka {
namespace {

bool ends_with_parts(std::string_view whole, std::string_view tail) {
  return whole.ends_with(tail) && (whole.size() == tail.size() || whole[whole.size() - tail.size() - 1] == '.');
}

/// "bank.public.orders" and "orders" are both named after "public.orders".
bool is_named_after(std::string_view topic, std::string_view table) {
  return ends_with_parts(topic, table) || ends_with_parts(table, topic);
}

}  // namespace

ReadTables::ReadTables(const config::Settings& settings) : router_(settings), covered_(settings.source.kafka) {
  const std::string& topic = settings.source.kafka.transaction_topic;
  prefix_ = topic.substr(0, topic.rfind('.') + 1);
  topics_.insert(settings.source.kafka.topics.begin(), settings.source.kafka.topics.end());
}

void ReadTables::add_topic(const std::string& topic) {
  if (!topics_.insert(topic).second) return;
  for (auto& [name, table] : tables_) table.has_topic = table.has_topic || is_named_after(topic, name);
}

void ReadTables::note_row(const std::string& table, const std::string& topic) {
  find(table).has_rows = true;
  rerouted_ = rerouted_ || !is_named_after(topic, table);
}

bool ReadTables::awaits(const std::string& table, Duration now) {
  Table& known = find(table);
  if (!known.first_asked) known.first_asked = now;
  return known.selected && (known.has_topic || known.has_rows || rerouted_ || now < *known.first_asked + kGrace);
}

ReadTables::Table& ReadTables::find(const std::string& table) {
  const auto [found, is_new] = tables_.try_emplace(table);
  if (is_new) {
    const auto named_after = [&](const std::string& topic) { return is_named_after(topic, table); };
    found->second.selected = router_.selects(table);
    // Debezium makes a table's topic with its first row, so a pattern may not have found it yet.
    found->second.has_topic = std::ranges::any_of(topics_, named_after) || covered_.covers(prefix_ + table);
  }
  return found->second;
}

}  // namespace starsink::sources::kafka
