// A source that has no bytes and no format, as a database source has none, and the two registries.

#include <chrono>
#include <limits>

#include "base/text.h"
#include "config/options/option.h"
#include "formats/format.h"
#include "pipeline/harness.h"
#include "sources/connector.h"

namespace starsink::pipeline {
namespace {

using namespace std::chrono_literals;

/// Reads a log of transactions, numbered from 1, and resumes after the stored one.
class LogSource final : public sources::Source {
 public:
  using Transaction = std::function<void(ChangeSink&)>;

  void run(sources::SourceContext& context) override {
    const auto sink = context.open({.partition = "log", .traits = {.from_database = true}});
    sink->look_up_target(SourceTable::of("shop", "orders"));
    resumed_at = context.writer(0).claim("log");
    for (uint64_t number = resumed_at.value_or(Position{}).offset + 1; number <= log.size(); ++number) {
      sink->begin();
      log[number - 1](*sink);
      const auto acknowledge = [this, number](const Error* error) {
        if (error == nullptr) acknowledged = number;
      };
      sink->commit(Position{number, "note"}, acknowledge, false);
    }
    if (unfinished) unfinished(*sink);
  }
  void stop() override {}

  std::vector<Transaction> log;
  Transaction unfinished;
  std::optional<Position> resumed_at;
  std::atomic<uint64_t> acknowledged = 0;
};

class TypedChanges : public PipelineTest {
 protected:
  void SetUp() override { use_exactly_once(); }

  void run_source() {
    const auto running = open();
    source_.run(*running);
    running->finish();
  }

  static void insert(ChangeSink& sink, const Shape& shape, const std::vector<Value>& row) {
    sink.write({.op = Op::kInsert, .after = {&shape, row}, .all_columns = true}, {});
  }

  static Shape shape_of(std::vector<SourceColumn> columns, std::vector<std::string> key) {
    return {.table = SourceTable::of("shop", "orders"), .columns = std::move(columns), .key = std::move(key)};
  }

  const SourceColumn id_{"id", {.kind = SourceKind::kInteger, .length = 64}};
  const SourceColumn note_{"note", {.kind = SourceKind::kText, .length = 20}};
  LogSource source_;
};

TEST_F(TypedChanges, ASourceWithoutAFormatWritesDeclaredTypesAndResumes) {
  pipeline["local-time-zone"] = "Asia/Shanghai";
  const std::vector<SourceColumn> declared = {id_,
                                              {"total", {.kind = SourceKind::kDecimal, .length = 20, .scale = 2}},
                                              {"paid", {.kind = SourceKind::kBoolean}},
                                              {"day", {.kind = SourceKind::kDate}},
                                              {"at", {.kind = SourceKind::kInstant}}};
  // The table has no key, so a row that is stored twice shows.
  const Shape narrow = shape_of(declared, {});
  Shape wide = narrow;
  wide.columns.push_back(note_);
  const std::chrono::sys_days day = 2026y / 1 / 31;
  const auto order = [&](int id) {
    return std::vector{Value::integer(id), Value::decimal("123456789012345678.50"), Value::boolean(true),
                       Value::date(day), Value::instant(day + 20h)};
  };
  source_.log.emplace_back([&](ChangeSink& changes) {
    changes.alter({.kind = Ddl::Kind::kCreateTable, .table = narrow.table, .columns = declared}, {});
    insert(changes, narrow, order(1));
  });
  source_.log.emplace_back([&](ChangeSink& changes) {
    insert(changes, narrow, order(99));
    changes.abort();
    changes.begin();
    insert(changes, narrow, order(2));
  });
  source_.unfinished = [&](ChangeSink& changes) { insert(changes, narrow, order(98)); };
  run_source();
  EXPECT_EQ(source_.resumed_at, std::nullopt);
  EXPECT_EQ(source_.acknowledged, 2U);
  EXPECT_EQ(rows("SELECT id, total, paid, day, at FROM orders WHERE id = 1"),
            (Rows{{"1", "123456789012345678.50", "1", "2026-01-31", "2026-02-01 04:00:00"}}));
  EXPECT_EQ(type_of("orders", "day"), "date");

  source_.unfinished = nullptr;
  source_.log.emplace_back([&](ChangeSink& changes) {
    insert(changes, narrow, order(3));
    changes.alter({.kind = Ddl::Kind::kAddColumn, .table = wide.table, .columns = {note_}}, {});
    std::vector<Value> row = order(4);
    row.push_back(Value::text(R"(say "hi")"));
    insert(changes, wide, row);
  });
  run_source();
  EXPECT_EQ(source_.resumed_at, (Position{2, "note"}));
  EXPECT_EQ(source_.acknowledged, 3U);
  EXPECT_EQ(rows("SELECT id, note FROM orders ORDER BY id"),
            (Rows{{"1", "NULL"}, {"2", "NULL"}, {"3", "NULL"}, {"4", R"(say "hi")"}}));
}

TEST_F(TypedChanges, KeysChangeAndUnchangedValuesAreKept) {
  const Shape shape = shape_of({id_, note_}, {"id"});
  const auto update = [&](ChangeSink& changes, int from, int to, Value note) {
    const std::vector before{Value::integer(from), Value::null()};
    const std::vector after{Value::integer(to), note};
    changes.write(
        {.op = Op::kUpdate, .after = {&shape, after}, .before = {&shape, before}, .has_unchanged = is_unchanged(note)},
        {});
  };
  source_.log.emplace_back([&](ChangeSink& changes) {
    for (const int id : {1, 2, 3, 4}) insert(changes, shape, {Value::integer(id), Value::text("null")});
  });
  source_.log.emplace_back([&](ChangeSink& changes) {
    update(changes, 1, 11, Value());
    update(changes, 2, 12, Value::text(""));
    update(changes, 3, 3, Value::null());
    const std::vector key{Value::integer(4), Value::null()};
    changes.write({.op = Op::kDelete, .before = {&shape, key}}, {});
  });
  run_source();
  EXPECT_EQ(rows("SELECT id, note FROM orders ORDER BY id"), (Rows{{"3", "NULL"}, {"11", "null"}, {"12", ""}}));
}

TEST_F(TypedChanges, BadValuesGoToTheDeadLetterFileAndThePositionMovesOn) {
  use_dead_letters();
  server.create_table("orders", "id BIGINT, note DOUBLE");
  const Shape shape = shape_of({id_, {"note"}}, {});
  for (const Value value :
       {Value::text("a \"word\""), Value::real(std::numeric_limits<double>::quiet_NaN()), Value::real(1.5)}) {
    source_.log.emplace_back([&, value](ChangeSink& changes) { insert(changes, shape, {Value::integer(7), value}); });
  }
  source_.log.emplace_back([](ChangeSink& changes) { changes.reject("unknown message", "0xFF", 4); });
  run_source();
  EXPECT_EQ(source_.acknowledged, 4U);
  EXPECT_EQ(rows("SELECT id, note FROM orders"), (Rows{{"7", "1.5"}}));
  EXPECT_THAT(split(test::read_file(dead_letter_path()), '\n'),
              AllOf(Contains(HasSubstr(R"("row":{"id":7,"note":"a \"word\""})")),
                    Contains(AllOf(testing::StartsWith(R"({"unparsed":)"), HasSubstr("NaN"))),
                    Contains(R"({"unparsed":"0xFF"})")));
}

TEST(Registries, HaveTheNamesThatTheOptionTableOffers) {
  config::Settings settings;
  const config::OptionGroups groups = config::block_groups(settings);
  const auto offered = [&](const char* option) {
    return split(config::find_option(groups, "source", option)->option->field.kind, '|');
  };
  const auto registered = [](const auto& all) {
    std::vector<std::string> names;
    for (const auto* entry : all) names.emplace_back(entry->name);
    return names;
  };
  EXPECT_EQ(offered("type"), registered(sources::all_connectors()));
  EXPECT_EQ(offered("format"), registered(formats::all_formats()));
}

}  // namespace
}  // namespace starsink::pipeline
