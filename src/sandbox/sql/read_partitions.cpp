#include <fmt/format.h>

#include "sandbox/sql/ddl.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

std::string key_text(const Partition::Key& key) {
  const auto literal = [](const auto& value) {
    return value ? double_quoted(printed(*value).value_or("")) : "MAXVALUE";
  };
  return "(" + join(key, ", ", literal) + ")";
}

/// Reads partitions into a table's list.
class PartitionReader {
 public:
  PartitionReader(Tokens& tokens, Table& table)
      : tokens_(tokens),
        types_(table.partition_types()),
        partitions_(listed_partitions(table)),
        is_list_(Tokens(table.partitioning.clause).is("LIST")) {}

  void read() {
    const std::size_t start = tokens_.position();
    Partition partition;
    bool may_exist = false;
    if (!is_list_ && tokens_.accept("START")) {
      read_series(partition);
    } else {
      tokens_.expect("PARTITION");
      may_exist = tokens_.accept("IF NOT EXISTS");
      partition.name = tokens_.name();
      tokens_.expect("VALUES");
      is_list_ ? read_list_values(partition) : read_range(partition);
    }
    if (partition.definition.empty()) partition.definition = tokens_.text_since(start);
    if (tokens_.is("(")) tokens_.skip();  // Skips the partition's own properties.
    add(std::move(partition), may_exist);
  }

 private:
  std::optional<Value> read_value(std::size_t column) {
    if (column >= types_.size()) throw Error("Partition values number is more than partition column number");
    if (!is_list_ && tokens_.accept("MAXVALUE")) return std::nullopt;
    if (is_list_ && tokens_.accept("NULL")) return Value();
    const std::string text = tokens_.string();
    Value value = convert(text, types_[column]);
    if (is_null(value)) throw Error("Invalid partition value: " + text);
    return value;
  }

  Partition::Key read_key() {
    Partition::Key key;
    const auto read_next = [&] { key.push_back(read_value(key.size())); };
    tokens_.is("(") ? tokens_.parenthesized_list(read_next) : read_next();
    return key;
  }

  void read_list_values(Partition& partition) {
    tokens_.expect("IN");
    tokens_.parenthesized_list([&] { partition.list_values.push_back(read_key()); });
  }

  void read_series(Partition& partition) {
    partition.lower = read_key();
    tokens_.expect("END");
    partition.upper = read_key();
    tokens_.expect("EVERY");
    tokens_.skip();
  }

  // The stored definition has both bounds, so that the range stays the same if the partition below it is dropped.
  void read_range(Partition& partition) {
    if (tokens_.accept("LESS THAN")) {
      partition.upper = read_key();
      for (const Partition& other : partitions_) {
        if (is_less(other.upper, partition.upper, types_)) partition.lower = other.upper;
      }
    } else {
      tokens_.expect("[");
      partition.lower = read_key();
      tokens_.expect(",");
      partition.upper = read_key();
      tokens_.expect(")");
    }
    const std::string range = partition.lower.empty()
                                  ? "LESS THAN " + key_text(partition.upper)
                                  : fmt::format("[{}, {})", key_text(partition.lower), key_text(partition.upper));
    partition.definition = fmt::format("PARTITION `{}` VALUES {}", partition.name, range);
  }

  /// Adds the partition to the list, in which RANGE partitions are sorted. Throws if it overlaps another one.
  void add(Partition partition, bool may_exist) {
    if (!is_list_ && !is_less(partition.lower, partition.upper, types_))
      throw Error("The lower values must smaller than upper values");
    auto place = partitions_.begin();
    for (const Partition& other : partitions_) {
      if (!other.name.empty() && equal_ignoring_case(other.name, partition.name)) {
        if (may_exist) return;
        throw Error("Duplicate partition name " + partition.name, 1517);
      }
      if (is_list_ || is_less(other.lower, partition.lower, types_)) ++place;
    }
    for (const Partition& other : partitions_) {
      if (partition.overlaps(other, types_))
        throw Error(partition.definition + " is intersected with " + other.definition);
    }
    partitions_.insert(place, std::move(partition));
  }

  Tokens& tokens_;
  std::vector<Type> types_;
  std::vector<Partition>& partitions_;
  bool is_list_;
};

}  // namespace

std::vector<Partition>& listed_partitions(Table& table) {
  if (table.partitioning.partitions) return *table.partitioning.partitions;
  throw Error("The sandbox adds and drops partitions only of a table that lists them, by RANGE or LIST of columns");
}

void read_partition_list(Table& table) {
  const std::string clause = table.partitioning.clause;
  if (clause.empty() || table.partitioning.automatic || table.properties.contains("dynamic_partition.time_unit"))
    return;
  for (const auto& name : table.partitioning.columns) {
    if (!table.columns[table.position(name)].generated_as.empty()) return;
  }
  Tokens tokens(clause);
  tokens.take();
  if (tokens.peek(2).text == "(") return;
  tokens.parenthesized_names();
  if (tokens.at_end()) return;

  Table listed = table;
  listed.partitioning.clause = tokens.text_since(0);
  listed.partitioning.partitions.emplace();
  PartitionReader reader(tokens, listed);
  if (!tokens.accept("( )")) tokens.parenthesized_list([&] { reader.read(); });
  if (!tokens.at_end()) tokens.fail();
  table = std::move(listed);
}

void read_added_partition(Tokens& tokens, Table& table) {
  tokens.accept("PARTITIONS");
  PartitionReader(tokens, table).read();
}

}  // namespace starsink::sandbox
