// Streams that real tools wrote, replayed into tables in memory. They are read from ../shared, if that is there.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "formats/shapes.h"
#include "formats/transcript.h"
#include "pipeline/values/growth.h"
#include "pipeline/values/numbers.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::values {
namespace {

using test::Lines;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Pair;

using Cells = std::map<std::string, std::string>;

/// Keeps the encoded rows of each table, by the value of one key column.
class Replica : public test::Transcript {
 public:
  std::map<std::string, std::map<std::string, Cells>> tables;
  std::string key = "id";
  std::map<std::string, std::string> source_types;

  void on_change(const Change& change) override {
    auto& rows = tables[change.shape().table.name];
    if (change.before) rows.erase(cells_of(change.before)[key]);
    if (!change.after) return;
    Cells row = cells_of(change.after);
    rows[row[key]] = row;
  }

  /// "key:value" for each row, with fractions to six digits.
  Lines column(const std::string& table, const std::string& name) {
    Lines result;
    for (auto& [id, row] : tables[table]) {
      const auto number = contains(row[name], ".") ? parse_number<double>(row[name]) : std::nullopt;
      result.push_back(id + ':' + (number ? fmt::format("{:g}", *number) : row[name]));
    }
    return result;
  }

 private:
  /// As the table's CREATE statement has it, if there was one.
  Column target_of(const SourceTable& table, const SourceColumn& source) const {
    for (const auto& step : steps) {
      const auto created = std::ranges::find(step.columns, source.name, &SourceColumn::name);
      if (step.table == table && created != step.columns.end()) return target_column(*created, false);
    }
    return target_column(source, false);
  }

  Cells cells_of(const Image& image) const {
    Cells cells;
    EncoderState state;
    std::string buffer;
    for (size_t i = 0; i < image.values.size(); ++i) {
      SourceColumn source = image.shape->columns[i];
      if (source_types.contains(source.name)) source.type = parse_source_type(source_types.at(source.name));
      Column target = target_of(image.shape->table, source);
      if (target.type.kind == TypeKind::kJson) target.type = first_type(source, image.values[i], state);
      cells[source.name] = text_of(Encoder(source.type, target, state).encode(image.values[i], buffer));
    }
    return cells;
  }
};

class Samples : public testing::Test {
 protected:
  static constexpr std::string_view kDirectory = "../shared/samples/";

  void SetUp() override {
    if (!std::filesystem::exists(kDirectory)) GTEST_SKIP() << "there is no " << kDirectory;
  }

  static std::string contents(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(std::string(kDirectory) + name).rdbuf();
    return text.str();
  }

  static Replica replay(const std::string& format, const Lines& names, const std::string& key = "id",
                        size_t errors = 0) {
    Replica replica;
    replica.key = key;
    for (const auto& name : names) replica.read({.format = format}, contents(name));
    std::erase_if(replica.lines, [](const auto& line) { return !line.starts_with("error"); });
    EXPECT_THAT(replica.lines, testing::SizeIs(errors));
    return replica;
  }
};

const Lines kProductsA =
    split("101:3.14 102:8.1 103:0.8 104:0.75 105:0.875 106:1 107:5.1 108:0.1 109:22.2 110:0.5", ' ');
const Lines kProductsB = split("101:5.17 104:0.75 105:0.875 106:1 107:5.1 108:0.1 109:22.2 110:0.5", ' ');

TEST_F(Samples, Products) {
  EXPECT_EQ(replay("debezium-json", {"debezium/mysql-products.txt"}).column("products", "weight"), kProductsA);
  EXPECT_EQ(replay("debezium-json", {"debezium/postgres-products.txt"}).column("products", "weight"), kProductsA);
  EXPECT_EQ(replay("canal-json", {"canal/products.txt"}).column("products2", "weight"), kProductsB);
  EXPECT_EQ(replay("canal-json", {"canal/three-tables.txt"}).column("product", "weight"), kProductsB);
  EXPECT_EQ(replay("maxwell-json", {"maxwell/products.txt"}).column("product", "weight"), kProductsB);
  EXPECT_EQ(replay("maxwell-json", {"maxwell/products-with-key.txt"}).column("product", "weight"), kProductsB);
  EXPECT_EQ(replay("canal-json", {"canal/products-with-ddl.txt"}).column("products", "weight"),
            split("1101:4.56 1102:8.1 1103:0.8 1104:0.75 1105:0.875 1106:1 1107:7.88 1108:0.1", ' '));
}

TEST_F(Samples, DeletesWithLittleToGoOn) {
  Replica replica = replay("debezium-json", {"debezium/postgres-products-no-before.txt"}, "id", 1);
  EXPECT_THAT(replica.lines, ElementsAre(HasSubstr("at 16: a delete from inventory.products")));
  EXPECT_EQ(join(replica.column("products", "weight"), " "), join(kProductsA, " ") + " 111:5.17");
  EXPECT_THAT(replay("debezium-json", {"debezium/null-schema-delete.txt"}).tables,
              ElementsAre(Pair("product", ElementsAre())));
}

TEST_F(Samples, ColumnsThatAppear) {
  for (const auto& [format, tool] :
       {std::pair<std::string, std::string>("debezium-json", "debezium"), {"maxwell-json", "maxwell"}}) {
    Replica replica = replay(format, {tool + "/evolution-1.txt", tool + "/evolution-2.txt", tool + "/evolution-3.txt"});
    EXPECT_THAT(replica.column("product", "age"), ElementsAre("102:", "103:18", "104:24", "105:", "107:"));
    EXPECT_THAT(replica.column("product", "address"), ElementsAre("102:", "103:", "104:", "105:Beijing", "107:"));
  }
  Replica canal = replay("canal-json",
                         split("canal/evolution-1.txt canal/evolution-2.txt canal/evolution-3.txt "
                               "canal/evolution-4.txt canal/evolution-5.txt",
                               ' '),
                         "_id");
  EXPECT_THAT(
      canal.tables["schema_evolution_1"]["9"],
      IsSupersetOf({Pair("v3", "99999.999"), Pair("v4", "6e696e652e62696e2e6c6f6e67"), Pair("v5", "9.00000000009")}));
}

TEST_F(Samples, AllTypes) {
  for (const auto& [format, name] :
       {std::pair<std::string, std::string>("debezium-json", "debezium/mysql-all-types.txt"),
        {"canal-json", "canal/all-types.txt"}}) {
    Cells row = replay(format, {name}, "_id").tables.begin()->second.at("1");
    EXPECT_THAT(row, IsSupersetOf({Pair("_date", "2023-03-23"), Pair("_datetime6", "2023-03-23 14:30:05.123456"),
                                   Pair("_time", "10:13:23"), Pair("_varbin", "6d6f7265206279746573"),
                                   Pair("_json", R"({"a":"b"})"), Pair("_enum", "value1"), Pair("_set", "a,b")}));
    EXPECT_EQ(row["_timestamp"], format == "canal-json" ? "2023-03-23 15:00:10.123456" : "2023-03-23 22:00:10.123456");
    EXPECT_EQ(normalized_number(row["_fixed"]), "123456789876543212345678987654321.11");
  }
}

TEST_F(Samples, PackedDecimalsEqualPlainOnes) {
  for (const auto* name : {"debezium/mysql-base64-decimals.json", "debezium/mysql-plain-decimals.json"}) {
    const std::string text = contents(name);
    formats::RowText events;
    events.parse(text);
    Replica replica;
    // The first event's schema block contradicts its values in these columns, and the second's is empty.
    replica.source_types = {
        {"id", "decimal-base64(0)"}, {"big_un_c", "decimal-base64(0)"}, {"big_decimal_c", "decimal-base64(1)"}};
    for (const auto event : events.values) {
      replica.read({.format = "debezium-json", .table = "d.full_types"}, event.view());
      EXPECT_THAT(replica.tables["full_types"]["1"],
                  IsSupersetOf({Pair("decimal_c", "123.4567"), Pair("numeric_c", "346"),
                                Pair("big_decimal_c", "34567892.1"), Pair("big_un_c", "18446744073709551615")}))
          << name;
      replica.source_types.insert({{"decimal_c", "decimal-base64(4)"}, {"numeric_c", "decimal-base64(0)"}});
    }
    EXPECT_THAT(replica.lines, ElementsAre("end", "end"));
  }
}

TEST_F(Samples, Wal2json) {
  EXPECT_THAT(replay("wal2json", {"wal2json/pgbench.ndjson"}, "aid").tables["pgbench_accounts"], testing::SizeIs(300));
  Replica replica = replay("wal2json", {"wal2json/types.ndjson"});
  EXPECT_THAT(replica.tables["kinds"]["1"], IsSupersetOf({Pair("amount", "9999999999999999999999999999.9999999999"),
                                                          Pair("free", "0.000000000000000000000000000001"),
                                                          Pair("at_tz", "2024-03-10 09:59:59.999999"),
                                                          Pair("words", R"(["a b","c,d","e\"f",null,"NULL"])")}));
  EXPECT_EQ(replica.tables["kinds"]["7"]["ints"], "[[1,2],[3,null]]");
  EXPECT_THAT(replica.column("orders", "status"), ElementsAre("100:moved", "3:again", "4:paid"));
}

}  // namespace
}  // namespace starsink::values
