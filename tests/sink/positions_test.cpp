// Positions under at-least-once, and targets that are known by their id.

#include "sink/fixture.h"

namespace starsink::test {
namespace {

const ResumeOptions kWholeFile{.keep = KeepPosition::kNever, .check_targets = false};

class KeptPositions : public BothModes {
 protected:
  /// Writes one transaction for each number, with a row for each table. A position is the index in `numbers` times
  /// `step`.
  void write_input(Writer& writer, const std::vector<int>& numbers, const std::string& name = "in", uint64_t step = 1) {
    const Partition partition = writer.partition(name);
    for (size_t i = 0; i < numbers.size(); ++i) {
      write_pair(writer, numbers[i], partition, false);
      writer.end_transaction(partition, Position{(i + 1) * step, std::to_string(numbers[i])});
    }
  }
  /// One run over a whole input, by a job with no name.
  void run(const std::vector<int>& numbers, const std::string& name = "in") {
    Sink sink = open();
    sink.writer(0).resume({name}, kWholeFile);
    write_input(sink.writer(0), numbers, name);
    sink.close();
  }
  void run_edited(const std::vector<int>& numbers) {
    Sink sink = open();
    sink.writer(0).resume({"in"}, {.keep = KeepPosition::kNever, .check_targets = false, .edited = true});
    write_input(sink.writer(0), numbers, "in", 10);
    sink.writer(0).confirm_edited("in");
    sink.close();
  }
  /// A run that dies at the commit of `log`, which `fault` holds back before or after it takes effect.
  void die_at_commit(const std::vector<int>& numbers, const std::string& fault) {
    box().inject(fault + ",table=log");
    Sink sink = open();
    sink.writer(0).resume({"in"}, kWholeFile);
    write_input(sink.writer(0), numbers);
    sink.writer(0).request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests > 0; }));
    sink.cancel();
  }
  void forget_labels() {
    box().purge_tasks();
    box().purge_transactions();
  }
  TableName log_name() { return {server().database(), "log"}; }
  void recreate_log() {
    server().execute("DROP TABLE log");
    server().create_table("log", "n BIGINT NULL, note VARCHAR(2000) NULL");
  }
};

INSTANTIATE_TEST_SUITE_P(Modes, KeptPositions, testing::Bool(), mode_name);

TEST_P(KeptPositions, ASubtaskThatFindsATableEmptyLeavesAnothersFirstCommitAlone) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  Config both = config();
  both.parallelism = 2;
  Sink sink = Sink::open(both, hooks());
  sink.writer(0).resume({"a"}, kWholeFile);
  sink.writer(1).resume({"b"}, kWholeFile);
  box().inject("commit:hold,table=log");
  write_input(sink.writer(0), {1}, "a");
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests > 0; }));
  write_input(sink.writer(1), {2}, "b");
  sink.writer(1).flush();
  box().release();
  sink.close();
  EXPECT_THAT(box().requests(RequestKind::kRollback), IsEmpty());
  EXPECT_THAT(sink.stats().retries, IsEmpty());
  run({1, 3}, "a");
  run({2}, "b");
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
}

TEST_P(KeptPositions, ARerunAddsOnlyNewRowsToAKeylessTableAndRewritesAKeyedOne) {
  if (!multi_table()) start({.version = "3.3.16"});
  run({1, 2});
  server().execute("TRUNCATE TABLE orders");
  run({1, 2, 3});
  run({1, 2, 3});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
  EXPECT_THAT(orders(), ElementsAre("1|1", "2|1", "3|1"));

  const auto stored = read_progress(config());
  ASSERT_EQ(stored.size(), 1U);
  ASSERT_EQ(stored[0].tables.size(), 1U);
  EXPECT_EQ(stored[0].tables[0].position, (Position{3, "3"}));
  EXPECT_EQ(reset_progress(config()), 1U);
  run({1});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1", "2", "3"));
}

TEST_P(KeptPositions, OnlyTablesWhoseKeyCannotUndoARepeatNeedThePositionsTable) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  for (const char* definition : {"highest (k INT, v INT MAX) AGGREGATE KEY (k)", "uniq (k INT, v INT) UNIQUE KEY (k)",
                                 "total (k INT, v INT SUM) AGGREGATE KEY (k)",
                                 "serial (k BIGINT NOT NULL AUTO_INCREMENT, v INT) PRIMARY KEY (k)"})
    server().execute(fmt::format("CREATE TABLE {} DISTRIBUTED BY HASH (k)", definition));
  const auto load = [&](const std::string& name, const std::string& row) {
    Sink sink = open();
    Writer& writer = sink.writer(0);
    writer.resume({row}, kWholeFile);
    writer.upsert(table(writer, name), row, {writer.partition(row)});
    writer.end_transaction(writer.partition(row), Position{1});
    sink.close();
  };
  box().configure([](auto& options) { options.allow_ddl = false; });
  for (const char* name : {"highest", "uniq", "serial"}) load(name, R"({"k":100,"v":5})");
  EXPECT_THAT(failure_of([&] { load("total", R"({"k":1,"v":5})"); }), fails(77, "starsink_positions"));

  box().configure([](auto& options) { options.allow_ddl = true; });
  for (int round = 0; round < 2; ++round) {
    load("total", R"({"k":1,"v":5})");
    load("serial", R"({"v":7})");
  }
  EXPECT_THAT(rows("SELECT v FROM total"), ElementsAre("5"));
  EXPECT_THAT(rows("SELECT v FROM serial ORDER BY v"), ElementsAre("5", "7"));
}

TEST_P(KeptPositions, AnEmptyTableHasNoPositionForAnyInput) {
  for (const bool drops : {false, false, true}) {
    drops ? recreate_log() : server().execute("TRUNCATE TABLE log");
    run({1}, "first");
    run({2}, "second");
    EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
  }
}

TEST_P(KeptPositions, AReplacedTableThatHasRowsStopsTheJobUntilItIsToldWhatTheyAre) {
  run({1});
  recreate_log();
  server().execute("INSERT INTO log (n) VALUES (1)");
  EXPECT_THAT(failure_of([&] { run({1, 2}); }), fails(78, "test.log", "--holds all"));
  EXPECT_EQ(reset_table(config(), log_name(), TableHolds::kAll), 1U);
  run({1, 2});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
  EXPECT_EQ(reset_table(config(), log_name(), TableHolds::kNothing), 1U);
  run({1});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1", "2"));
}

TEST_P(KeptPositions, ARestartSettlesTheLabelOfADeadProcess) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  die_at_commit({1}, "commit:hold-reply");
  box().release();
  run({1, 2});
  die_at_commit({1, 2, 3}, "commit:hold");
  box().restart_leader();
  run({1, 2, 3, 4});
  box().release();
  forget_labels();
  run({1, 2, 3, 4});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4"));
}

TEST_P(KeptPositions, AForgottenLabelStopsARestartUntilItIsDecided) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  run({1});
  die_at_commit({1, 2}, "commit:hold-reply");
  box().release();
  forget_labels();
  const std::string label = read_progress(config()).at(0).tables.at(1).label_in_doubt;
  EXPECT_THAT(failure_of([&] { run({1, 2, 3}); }), fails(65, "partition in, place 5", "--label " + label));
  EXPECT_EQ(reset_table(config(), log_name(), TableHolds::kAll, "another"), 0U);
  EXPECT_EQ(reset_table(config(), log_name(), TableHolds::kAll, label), 1U);

  die_at_commit({1, 2, 3}, "commit:hold");
  box().restart_leader();
  box().release();
  forget_labels();
  EXPECT_THAT(failure_of([&] { run({1, 2, 3}); }), fails(65, "place 7"));
  reset_table(config(), log_name(), TableHolds::kConfirmed);
  run({1, 2, 3});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
}

TEST_P(KeptPositions, ABatchOfUnknownFateIsNotSentAgainEvenWithoutAPosition) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  box().inject("commit:lose-reply");
  box().inject(multi_table() ? "rollback:hold" : "load-state:hold");
  Sink sink = open();
  sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"n":1})");
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests > 0; }));
  forget_labels();
  box().release();
  EXPECT_THAT(failure_of([&] { sink.close(); }),
              fails(69, "has forgotten label " + box().requests(RequestKind::kCommit).at(0).label));
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_P(KeptPositions, TwoProcessesOnOneInputStoreEachRowOnce) {
  Sink first = open();
  Sink second = open();
  for (Sink* sink : {&first, &second}) sink->writer(0).resume({"in"}, kWholeFile);
  write_input(first.writer(0), {1});
  first.flush();
  write_input(second.writer(0), {1, 2});
  second.close();
  write_input(first.writer(0), {1, 2, 3});
  first.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
}

TEST_P(KeptPositions, AProcessStopsIfAnotherMovesItsPositionWithOtherSourceTables) {
  const auto beside = [&](const std::string& partition, const std::string& other_source) {
    Sink first = open();
    Sink second = open();
    for (Sink* sink : {&first, &second}) sink->writer(0).resume({partition}, kWholeFile);
    first.writer(0).note_source(partition, "shard.a", {log_name()}, 1);
    second.writer(0).note_source(partition, other_source, {log_name()}, 1);
    write_input(second.writer(0), {1}, partition);
    second.close();
    write_input(first.writer(0), {1}, partition);
    return failure_of([&] { first.close(); });
  };
  EXPECT_EQ(beside("same", "shard.a"), "no error");
  EXPECT_THAT(beside("other", "shard.b"), fails(78, "source table shard.a", "pipeline.name"));
}

TEST_P(KeptPositions, WithoutTheGrantAStreamStopsBeforeAKeyChangeThatMustNotBeRepeated) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server().execute("INSERT INTO orders VALUES (1, 10), (2, 20)");
  const auto move = [&](const std::vector<std::pair<int, int>>& keys, uint64_t position) {
    Sink sink = open();
    Writer& writer = sink.writer(0);
    writer.resume({"0"}, {.keep = KeepPosition::kNever, .check_targets = false, .either_semantic = true});
    for (const auto& [from, to] : keys) {
      writer.update(table(writer, "orders"), fmt::format(R"({{"id":{}}})", from), fmt::format(R"({{"id":{}}})", to),
                    {0});
    }
    writer.end_transaction(0, Position{position});
    sink.close();
  };
  box().configure([](auto& options) { options.allow_ddl = false; });
  move({{2, 3}}, 1);
  const auto swap = [&] { move({{1, 9}, {3, 1}, {9, 3}}, 2); };
  EXPECT_THAT(failure_of(swap), fails(77, "GRANT CREATE TABLE"));
  EXPECT_THAT(orders(), ElementsAre("1|10", "3|20"));
  box().configure([](auto& options) { options.allow_ddl = true; });
  swap();
  swap();
  EXPECT_THAT(orders(), ElementsAre("1|20", "3|10"));
}

TEST_P(KeptPositions, AnEditedInputResumesByTheRowsThatTheTableHolds) {
  run({1, 2});
  EXPECT_THAT(failure_of([&] { run({1, 7, 3}); }), fails(65, "differs at position 2"));
  EXPECT_THAT(failure_of([&] { run_edited({1, 7, 3}); }), fails(65, "first 2 row(s)"));
  EXPECT_THAT(failure_of([&] { run_edited({1}); }), fails(65, "first 2 row(s)"));
  run_edited({1, 2});
  EXPECT_EQ(read_progress(config()).at(0).tables.at(0).position.offset, 20U);
  run_edited({1, 2, 3});
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
}

TEST_P(KeptPositions, ATruncateOrADropThatIsReadAgainNeitherLosesNorRevivesRows) {
  for (const bool drops : {false, true}) {
    server().execute("TRUNCATE TABLE log");
    for (int round = 0; round < 2; ++round) {
      Sink sink = open();
      Writer& writer = sink.writer(0);
      writer.resume({"before", "wipe", "after"}, kWholeFile);
      write_input(writer, {1}, "before");
      const Table log = table(writer, "log");
      if (drops) {
        const TableSchema schema = log.schema();  // NOLINT(performance-unnecessary-copy-initialization): it is dropped.
        writer.alter(log, DropTable{});
        writer.create_table(schema);
      } else {
        writer.truncate(log, {writer.partition("wipe")});
      }
      writer.end_transaction(writer.partition("wipe"), Position{1});
      write_input(writer, {2}, "after");
      sink.close();
      EXPECT_THAT(log_numbers(), ElementsAre("2")) << drops << round;
    }
    run({1}, "before");
    EXPECT_THAT(log_numbers(), ElementsAre("2")) << drops;
  }
}

TEST_P(KeptPositions, AClaimReturnsWhereAllTablesWereAtTheLastFlush) {
  const auto load = [&](const std::vector<int>& numbers) {
    Sink sink = open();
    const std::optional<Position> stored = sink.writer(0).claim("in");
    write_input(sink.writer(0), numbers);
    sink.flush();
    sink.cancel();
    return stored;
  };
  EXPECT_EQ(load({1, 2}), std::nullopt);
  EXPECT_EQ(load({1}), (Position{2, "2"}));
  EXPECT_EQ(load({}), (Position{2, "2"}));
}

class PerTablePositions : public SinkFixture {
 protected:
  [[nodiscard]] bool multi_table() const override { return false; }
};

TEST_F(PerTablePositions, EachDatabaseKeepsThoseOfItsOwnTables) {
  const std::string other = server().other_database("more");
  for (int round = 0; round < 2; ++round) {
    Sink sink = open();
    Writer& writer = sink.writer(0);
    EXPECT_EQ(writer.claim("0").has_value(), round == 1);
    TableSchema copy = table(writer, "log").schema();
    copy.name.database = other;
    for (const Table& log : {table(writer, "log"), writer.create_table(copy)}) writer.upsert(log, R"({"n":1})", {0});
    writer.end_transaction(0, Position{1});
    sink.close();
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  EXPECT_THAT(rows(fmt::format("SELECT n FROM {}.log", other)), ElementsAre("1"));
  EXPECT_EQ(reset_progress(config()), 1U);
  EXPECT_THAT(read_progress(config()), IsEmpty());
}

class KnownTargets : public SinkFixture {
 protected:
  /// One run under exactly-once that writes a row to `orders` at this position.
  void run(int position, const std::function<void(Writer&)>& first = {}) {
    Sink sink = Sink::open(exactly_once(), hooks());
    Writer& writer = sink.writer(0);
    writer.claim("0");
    if (first) first(writer);
    writer.upsert(table(writer, "orders"), fmt::format(R"({{"id":{},"total":1}})", position), {0});
    writer.end_transaction(0, Position{static_cast<uint64_t>(position)});
    sink.close();
  }
  TableName named(const std::string& name) { return {server().database(), name}; }
};

TEST_F(KnownTargets, ADroppedTableStopsTheJobUnlessTheSourceDroppedIt) {
  run(1);
  run(2, [&](Writer& writer) {
    const TableSchema schema = table(writer, "orders").schema();
    writer.alter(table(writer, "orders"), DropTable{});
    writer.create_table(schema);
  });
  run(3);
  server().execute("DROP TABLE orders");
  server().create_table("orders", "id BIGINT NOT NULL, total INT NULL", "id");
  EXPECT_THAT(failure_of([&] { run(4); }), fails(78, "orders has been dropped", "--holds all"));
  EXPECT_THAT(orders(), IsEmpty());
  reset_table(exactly_once(), named("orders"), TableHolds::kAll);
  run(4);
  EXPECT_THAT(orders(), ElementsAre("4|1"));
}

TEST_F(KnownTargets, ATableThatSomebodyEmptiesStopsEachPartitionThatHadRowsInIt) {
  run(1);
  server().execute("TRUNCATE TABLE orders");
  {
    Sink sink = Sink::open(exactly_once());
    sink.writer(0).claim("1");
    sink.writer(0).upsert(table(sink.writer(0), "orders"), R"({"id":9})", {1});
    sink.writer(0).end_transaction(1, Position{1});
    sink.close();
  }
  EXPECT_THAT(failure_of([&] { run(2); }), fails(78, "orders has been emptied", "--holds all"));
  reset_table(exactly_once(), named("orders"), TableHolds::kAll);
  run(2);
  EXPECT_THAT(orders(), ElementsAre("2|1", "9|NULL"));

  server().execute("DELETE FROM orders WHERE id > 0");
  EXPECT_THAT(failure_of([&] { run(3); }), fails(78, "orders has been emptied"));
  reset_progress(exactly_once());
  run(1);
  EXPECT_THAT(orders(), ElementsAre("1|1"));
}

TEST_F(KnownTargets, ATableThatTheSourceEmptiesPassesUntilItHasHadRowsAgain) {
  int position = 0;
  const auto with_log = [&](const std::function<void(Writer&, Table)>& write) {
    return failure_of([&] {
      run(++position, [&](Writer& writer) {
        writer.demand_stored(0, named("log"), false);
        write(writer, table(writer, "log"));
      });
    });
  };
  const auto add_row = [](Writer& writer, Table log) { writer.upsert(log, R"({"n":1})", {0}); };
  EXPECT_EQ(with_log(add_row), "no error");
  EXPECT_EQ(with_log([](Writer& writer, Table log) { writer.truncate(log, {0}); }), "no error");
  EXPECT_EQ(with_log(add_row), "no error");
  server().execute("TRUNCATE TABLE log");
  EXPECT_THAT(with_log(add_row), fails(78, "log has been emptied"));
}

TEST_F(KnownTargets, ATableThatTheSourceEmptiesPassesAfterACrash) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  for (const int position : {1, 2}) {
    run(position);
    Sink sink = Sink::open(exactly_once());
    Writer& writer = sink.writer(0);
    writer.claim("0");
    if (position == 1) {
      box().inject("sql:hold-reply,statement=TRUNCATE");
      writer.truncate(table(writer, "orders"), {0});
    } else {
      box().inject("commit:hold-reply");
      writer.remove(table(writer, "orders"), R"({"id":2})", {0});
    }
    writer.end_transaction(0, Position{static_cast<uint64_t>(position) + 1});
    writer.request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests > 0 && orders().empty(); }));
    box().clear_faults();
    sink.cancel();
    box().release();
  }
  run(4);
  EXPECT_THAT(orders(), ElementsAre("4|1"));
}

TEST_F(KnownTargets, WithoutTheGrantForRecordsOnlyAWholeFileGoesOnAndOnlyWhileItsTableHasRows) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  run(1);
  server().execute("DROP TABLE starsink_positions");
  box().configure([](auto& options) { options.allow_ddl = false; });
  EXPECT_THAT(failure_of([&] { run(2); }), fails(77, "dropped or emptied", "starsink_positions"));
  const auto read_file = [&](uint64_t position) {
    Sink sink = Sink::open(exactly_once());
    Writer& writer = sink.writer(0);
    if (writer.resume({"0"}, {.keep = KeepPosition::kWithKeyless}).front().position)
      writer.demand_stored(0, named("orders"), false);
    writer.upsert(table(writer, "orders"), fmt::format(R"({{"id":{},"total":1}})", position), {0});
    writer.end_transaction(0, Position{position});
    sink.close();
  };
  read_file(2);
  EXPECT_THAT(orders(), ElementsAre("1|1", "2|1"));
  server().execute("TRUNCATE TABLE orders");
  EXPECT_THAT(failure_of([&] { read_file(3); }), fails(77, "orders has no rows", "starsink reset"));
  reset_progress(exactly_once());
  read_file(1);

  server().execute("TRUNCATE TABLE orders");
  box().configure([](auto& options) { options.allow_ddl = true; });
  read_file(3);
  EXPECT_THAT(orders(), ElementsAre("3|1"));
}

TEST_F(KnownTargets, ATableThatWasNoTargetBeforeLacksTheRowsThatAreSkipped) {
  run(1);
  const auto skipping = [&](const std::string& name, bool may_be_empty) {
    return failure_of([&] { run(2, [&](Writer& writer) { writer.demand_stored(0, named(name), may_be_empty); }); });
  };
  EXPECT_EQ(skipping("orders", false), "no error");
  EXPECT_EQ(skipping("log", true), "no error");
  EXPECT_THAT(skipping("log", false), fails(78, "log was not a target"));
  EXPECT_THAT(skipping("missing", true), fails(78, "missing was not a target"));
  reset_table(exactly_once(), named("missing"), TableHolds::kAll);
  EXPECT_EQ(skipping("missing", true), "no error");
}

TEST_F(KnownTargets, ATableThatTheSourceLeftEmptyPassesAfterACrashBetweenItsCommitAndItsRecord) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server().create_table("queue", "id BIGINT NOT NULL", "id");
  run(1);
  {
    Sink sink = Sink::open(exactly_once());
    Writer& writer = sink.writer(0);
    writer.claim("0");
    box().inject("commit:hold-reply");
    writer.upsert(table(writer, "queue"), R"({"id":1})", {0});
    writer.remove(table(writer, "queue"), R"({"id":1})", {0});
    writer.end_transaction(0, Position{2});
    writer.request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests > 0; }));
    sink.cancel();
  }
  box().clear_faults();
  box().release();
  const auto skip_queue = [&] { run(3, [&](Writer& writer) { writer.demand_stored(0, named("queue"), false); }); };
  EXPECT_EQ(failure_of(skip_queue), "no error");
  server().execute("DROP TABLE queue");
  EXPECT_THAT(failure_of(skip_queue), fails(78, "queue has been dropped"));
}

TEST_F(KnownTargets, ATableWhoseOnlyRowsWentWithATruncatePasses) {
  run(1, [&](Writer& writer) {
    writer.upsert(table(writer, "log"), R"({"n":1})", {0});
    writer.truncate(table(writer, "log"), {0});
  });
  EXPECT_EQ(failure_of([&] { run(2, [&](Writer& writer) { writer.demand_stored(0, named("log"), false); }); }),
            "no error");
}

TEST_F(KnownTargets, AnEmptyTableThatPassedBeforeIdsWereRecordedStillPasses) {
  run(1);
  server().execute("DROP TABLE starsink_positions");
  for (const int position : {2, 3}) {
    EXPECT_EQ(failure_of([&] { run(position, [&](Writer& writer) { writer.demand_stored(0, named("log"), false); }); }),
              "no error");
  }
}

TEST_F(KnownTargets, ATableThatRefusedItsFirstRowsMayBeMadeAnew) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  run(1);
  const auto write_log = [&] {
    run(2, [&](Writer& writer) { writer.upsert(table(writer, "log"), R"({"note":"poison"})", {0}); });
  };
  box().inject("reject-rows,text=poison");
  EXPECT_THAT(failure_of(write_log), fails(65, "log"));
  box().clear_faults();
  server().execute("DROP TABLE log");
  server().create_table("log", "n BIGINT NULL, note STRING NULL");
  EXPECT_EQ(failure_of(write_log), "no error");
  EXPECT_THAT(rows("SELECT note FROM log"), ElementsAre("poison"));
}

TEST_F(KnownTargets, AKeylessTableKeepsItsPositionWhenTheSemanticChanges) {
  const auto load = [&](Semantic semantic, int last) {
    Config settings = exactly_once();
    settings.semantic = semantic;
    Sink sink = Sink::open(settings);
    sink.writer(0).resume({"0"}, {.keep = KeepPosition::kNever, .check_targets = semantic == Semantic::kExactlyOnce});
    for (int n = 1; n <= last; ++n) {
      write_pair(sink.writer(0), n, 0, false);
      sink.writer(0).end_transaction(0, Position{static_cast<uint64_t>(n)});
    }
    sink.close();
  };
  for (int last = 1; last <= 5; ++last) load(last % 2 == 0 ? Semantic::kExactlyOnce : Semantic::kAtLeastOnce, last);
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4", "5"));
  server().execute("TRUNCATE TABLE log");
  for (int last = 1; last <= 2; ++last) load(Semantic::kAtLeastOnce, last);
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));

  reset_progress(exactly_once());
  server().execute("DROP TABLE log");
  server().create_table("log", "number BIGINT NOT NULL AUTO_INCREMENT, n INT", "number");
  load(Semantic::kExactlyOnce, 2);
  load(Semantic::kAtLeastOnce, 3);
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
}

TEST_F(KnownTargets, ATombstoneIsDatedByTheServer) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  run(1);
  box().inject("sql:fail,statement=UNIX_TIMESTAMP,text=Access denied");
  Sink sink = Sink::open(exactly_once());
  EXPECT_THAT(failure_of([&] { sink.writer(0).retire_unlisted([](const std::string&) { return false; }); }),
              fails(77, "UNIX_TIMESTAMP"));
  EXPECT_EQ(read_progress(exactly_once()).at(0).retired_at, std::nullopt);
}

}  // namespace
}  // namespace starsink::test
