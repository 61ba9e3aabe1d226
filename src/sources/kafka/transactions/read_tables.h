#pragma once

#include <map>
#include <set>
#include <string>

#include "config/router.h"
#include "config/settings.h"
#include "sources/kafka/partition.h"
#include "sources/kafka/topics.h"

namespace starsink::sources::kafka {

/// Says which of the tables in an END record the pipeline reads. END names tables, and the pipeline names topics.
class ReadTables {
 public:
  /// How long a table that no topic is named after is awaited, once, in case its rows come on some other topic.
  static constexpr Duration kGrace{5000};

  explicit ReadTables(const config::Settings& settings);

  void add_topic(const std::string& topic);
  void note_row(const std::string& table, const std::string& topic);
  /// `now` is on any clock that does not go back.
  bool awaits(const std::string& table, Duration now);

 private:
  struct Table {
    bool selected = false;
    bool has_topic = false;
    bool has_rows = false;
    std::optional<Duration> first_asked;
  };

  Table& find(const std::string& table);

  const config::Router router_;
  const Topics covered_;
  std::string prefix_;  ///< Debezium's `topic.prefix`, with its dot.
  std::set<std::string> topics_;
  std::map<std::string, Table> tables_;
  bool rerouted_ = false;  ///< Some topic carries a table that it is not named after, so it may carry any.
};

}  // namespace starsink::sources::kafka
