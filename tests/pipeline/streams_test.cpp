#include <fmt/format.h>

#include <future>

#include "base/text.h"
#include "pipeline/harness.h"
#include "sources/file/file_stream.h"
#include "sources/http/request_stream.h"

namespace starsink::pipeline {
namespace {

using sources::file::FileStream;
using sources::file::FileStreamOptions;

/// A keyless table, so that a row stored twice shows.
class Streams : public PipelineTest {
 protected:
  void SetUp() override { server.create_table("t", "id INT, v VARCHAR(6)"); }

  static std::string event(int id, int partition, bool end) {
    return fmt::format(R"({{"table":"s.t","row":{{"id":{}}},"partition":{},"txn_end":{}}})", id, partition, end) + '\n';
  }
  static std::string plain(int id, const std::string& v = "ok") {
    return fmt::format(R"({{"table":"s.t","row":{{"id":{},"v":"{}"}}}})", id, v) + '\n';
  }
  static std::string committed(int id) { return wal::transaction(id, insert(id)); }
  static std::string insert(int id) { return wal::insert("t", {fmt::format("id:integer={}", id)}); }
  std::string ids() {
    std::string all;
    for (const auto& row : rows("SELECT id FROM t ORDER BY id")) all += row.at(0);
    return all;
  }
};

TEST_F(Streams, InputThatEndsInsideATransactionCommitsTheRestAndNamesIt) {
  source["transactions"] = "marked";
  EXPECT_THAT(run(event(1, 3, false) + event(2, 4, false) + event(3, 4, true)),
              FailsWith(65, AllOf(HasSubstr("partition 3"), HasSubstr("in1:1"), Not(HasSubstr("partition 4")))));
  EXPECT_EQ(ids(), "23");
}

TEST_F(Streams, ATransactionMaySpanFiles) {
  use("wal2json");
  const std::string whole = wal::transaction(1, insert(1) + insert(2));
  const size_t cut = wal::begin(1).size() + insert(1).size();
  EXPECT_THAT(run(whole.substr(0, cut)), FailsWith(65, HasSubstr("began at in1:1")));
  ASSERT_THAT(run(std::vector{whole.substr(0, cut), whole.substr(cut)}), Succeeds());
  EXPECT_EQ(ids(), "12");
}

TEST_F(Streams, AStopDropsTheOpenTransactionQuietly) {
  source["transactions"] = "marked";
  const auto running = open();
  auto stream = std::make_unique<FileStream>(*running, FileStreamOptions());
  const auto file = std::make_shared<sources::file::FileProgress>();
  stream->begin_file(file);
  stream->write({.text = event(1, 0, true), .end = 1}, *file);
  stream->write({.text = event(2, 0, false), .end = 2}, *file);
  EXPECT_TRUE(stream->in_transaction());
  stream.reset();
  running->finish();
  EXPECT_EQ(ids(), "1");
}

TEST_F(Streams, TheFailureOfAnySubtaskIsReportedInPlaceOfABadRecord) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  pipeline["parallelism"] = "2";
  const auto running = open();
  Writer& other = running->writer(1);
  server.sandbox().inject("begin:unauthorized,times=always");
  other.upsert(other.table(server.database(), "t"), R"({"id":1})");
  EXPECT_THROW(other.flush(), Error);

  FileStream stream(*running, {});
  const auto file = std::make_shared<sources::file::FileProgress>();
  stream.begin_file(file);
  EXPECT_THAT([&] { stream.write({.text = "not JSON", .end = 1}, *file); },
              testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::kDenied)));
}

TEST_F(Streams, Wal2jsonSkipsRepeatsAndOverlapsByCommitLsn) {
  use("wal2json");
  use_exactly_once();
  ASSERT_THAT(run(wal::transaction(1, "") + committed(2) + committed(3) + committed(2)), Succeeds());
  const Outcome outcome = run(committed(3) + wal::begin(4) + insert(4) + committed(4) + committed(5));
  ASSERT_THAT(outcome, Succeeds());
  EXPECT_EQ(ids(), "2345");
  EXPECT_EQ(outcome.counters.skipped_changes, 1U);
}

TEST_F(Streams, InterleavedPartitionsEachSkipToTheirOwnPlaceAtAnyParallelism) {
  source["transactions"] = "marked";
  use_exactly_once();
  routes = R"([{source-table: '\.*.\.*', sink-table: $DB.t}])";
  const std::string start = event(1, 1, false) + event(2, 2, true) + event(3, 3, true) + event(4, 2, false);
  EXPECT_THAT(run(start), FailsWith(65, HasSubstr("partition 1")));
  EXPECT_EQ(ids(), "23");
  pipeline["parallelism"] = "3";
  const std::string whole = start + event(5, 1, true) + event(6, 2, true);
  ASSERT_THAT(run(whole), Succeeds());
  EXPECT_EQ(ids(), "123456");
  const Outcome again = run(whole);
  EXPECT_EQ(again.counters.skipped_changes, 6U);
  EXPECT_EQ(ids(), "123456");
}

TEST_F(Streams, AnImpliedEndBelongsToTheRecordBeforeIt) {
  use("debezium-json");
  use_exactly_once();
  const auto created = [](int id, int transaction, const std::string& v) {
    return fmt::format(R"({{"op":"c","after":{{"id":{},"v":"{}"}},"source":{{"schema":"s","table":"t","txId":{}}}}})",
                       id, v, transaction) +
           '\n';
  };
  const std::string start = created(1, 7, "ok") + created(2, 8, "ok");
  EXPECT_THAT(run(start + created(3, 8, "far too long")), FailsWith(65, HasSubstr("in1:3")));
  EXPECT_EQ(ids(), "1");
  ASSERT_THAT(run(start + created(3, 8, "ok")), Succeeds());
  EXPECT_EQ(ids(), "123");
}

TEST_F(Streams, TheSourceIsShownItsNoteBeforeAnythingIsSkipped) {
  use_exactly_once();
  use_dead_letters();
  ASSERT_THAT(run(plain(1)), Succeeds());

  const auto running = open();
  FileStreamOptions options;
  options.resume = [&](size_t subtask, const std::string& partition, const ResumeOptions& how) {
    return running->writer(subtask).resume({partition}, how).front();
  };
  sources::file::Waiter waiter;
  const auto file = std::make_shared<sources::file::FileProgress>();
  file->partition = "input";
  file->file = sources::file::InputFile::open("/dev/null", waiter);
  file->verify = [](sources::file::InputFile& /*file*/, const Position& stored) {
    throw FatalDataError(fmt::format("stored up to {}", stored.offset));
  };
  FileStream stream(*running, options);
  const std::string text = plain(1);
  const formats::Record record{.text = text, .end = text.size()};
  std::string refusal;
  try {
    stream.begin_file(file);
    file->advance(record);
    stream.write(record, *file);
  } catch (const Error& error) {
    refusal = error.what();
  }
  EXPECT_THAT(refusal, HasSubstr(fmt::format("stored up to {}", trim(text).size())));
}

TEST_F(Streams, ALogsOffsetMovesWithWholeTransactionsAndEmptyRecords) {
  use("wal2json");
  use_exactly_once();
  sink["sink.database"] = "$DB";
  const auto running = open();
  Writer& writer = running->writer(0);
  EXPECT_THAT(writer.claim_all({"topic/0"}), ElementsAre(std::nullopt));
  auto stream = open_kafka_stream(*running, "topic/0");
  uint64_t offset = 0;
  const auto send = [&](const std::string& text) {
    stream->write({.text = text, .end = ++offset, .topic = "topic"});
    writer.flush();
    return visible.load();
  };
  EXPECT_EQ(send(""), 1U);
  EXPECT_EQ(send(wal::begin(1)), 1U);
  EXPECT_EQ(send(insert(1)), 1U);
  EXPECT_EQ(send(R"({"action":"C","lsn":"0/100"})"), 4U);
  send(wal::begin(2));
  EXPECT_EQ(send(insert(2)), 4U);
  stream.reset();
  writer.release("topic/0");
  EXPECT_THAT(writer.claim_all({"topic/0"}), ElementsAre(Position{4}));
  running->finish();
  EXPECT_EQ(ids(), "1");
}

TEST_F(Streams, TransactionsThatOverlapInALogEndTogether) {
  source["transactions"] = "marked";
  const auto running = open();
  auto stream = open_kafka_stream(*running, "topic/0");
  stream->write({.text = event(1, 1, false), .end = 1});
  stream->write({.text = event(2, 2, true), .end = 2});
  running->writer(0).flush();
  EXPECT_EQ(visible.load(), 0U);
  stream->write({.text = event(3, 1, true), .end = 3});
  running->writer(0).flush();
  EXPECT_EQ(visible.load(), 3U);
  EXPECT_EQ(ids(), "123");
}

TEST_F(Streams, AFirstTombstoneDeletesOnlyIfItsTopicLeadsToAKeyedTable) {
  use("debezium-json");
  server.create_table("keyed", "id INT NOT NULL", "id");
  server.execute("INSERT INTO keyed VALUES (1), (2)");
  const auto running = open();
  for (const std::string topic : {"s.keyed", "s.t", "s.missing", "nowhere"}) {
    auto stream = open_kafka_stream(*running, topic);
    stream->write({.end = 1, .key = R"({"id":1})", .topic = topic});
    running->writer(0).flush();
    EXPECT_EQ(visible.load(), 1U) << topic;
  }
  EXPECT_EQ(rows("SELECT id FROM keyed"), (Rows{{"2"}}));
}

TEST_F(Streams, ASourceCanEndTransactionsByHand) {
  use("wal2json");
  const auto running = open();
  auto stream = std::make_unique<sources::ManualStream>(*running, ChangeSinkOptions{.partition = "all"});
  stream->write({.text = insert(1), .end = 1});
  stream->write({.text = R"({"action":"C","lsn":"0/100"})", .end = 2});
  running->writer(0).flush();
  EXPECT_EQ(ids(), "");
  stream->commit({}, {});
  running->writer(0).flush();
  EXPECT_EQ(ids(), "1");
}

class Requests : public Streams {
 protected:
  /// The exit code with which the request completes.
  std::future<int> submit(const std::string& body) {
    auto promise = std::make_shared<std::promise<int>>();
    requests().submit({}, body, {},
                      [promise](const Error* error) { promise->set_value(error ? error->exit_code() : 0); });
    return promise->get_future();
  }
  sources::http::RequestStream& requests() {
    if (!running_) requests_.emplace(*(running_ = open()), 0);
    return *requests_;
  }
  void flush() { running_->writer(0).flush(); }
  void TearDown() override { running_->finish(); }

 private:
  std::unique_ptr<Pipeline> running_;
  std::optional<sources::http::RequestStream> requests_;
};

TEST_F(Requests, ABadBodyStoresNothingWhateverItsMarkersAndHarmsNobody) {
  use_dead_letters();
  auto before = submit(event(1, 5, false));
  EXPECT_THAT([&] { submit(event(2, 0, true) + plain(3, "far too long")); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("line 2"), HasSubstr("far too long"))));
  auto after = submit(plain(4));
  flush();
  EXPECT_EQ(before.get(), 0);
  EXPECT_EQ(after.get(), 0);
  EXPECT_EQ(ids(), "14");
  EXPECT_ANY_THROW(test::read_file(dead_letter_path()));
}

TEST_F(Requests, ABadBodyCausesNoDdlAndAGoodOneDoes) {
  behave("evolve");
  const std::string wider = lines({R"({"table":"s.t","row":{"id":1,"w":2}})"});
  EXPECT_THROW(submit(wider + "oops\n"), Error);
  EXPECT_THROW(submit(wider + plain(2, "far too long")), Error);
  requests().rehearse(plain(3) + wider);
  flush();
  EXPECT_THAT(ddl, IsEmpty());
  submit(plain(2) + wider);
  flush();
  EXPECT_EQ(rows("SELECT id, w FROM t ORDER BY id"), (Rows{{"1", "2"}, {"2", "NULL"}}));
}

TEST_F(Requests, OneThatTheServerRejectsFailsAlone) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  use_dead_letters();
  server.sandbox().inject("reject-rows,text=poison");
  auto good = submit(plain(1));
  auto bad = submit(plain(2) + plain(3, "poison"));
  auto later = submit(plain(4));
  flush();
  EXPECT_EQ(good.get(), 0);
  EXPECT_EQ(bad.get(), 65);
  EXPECT_EQ(later.get(), 0);
  EXPECT_EQ(ids(), "14");
}

}  // namespace
}  // namespace starsink::pipeline
