// `check` and `run --dry-run` read from where a run would start, and leave the group and the positions alone.

#include "kafka/debezium_records.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class KafkaDryRuns : public KafkaJob {
 protected:
  KafkaDryRuns() { kafka_.create_topic("log", 2); }

  /// Returns all that the command prints.
  std::string output_of(std::vector<std::string> words, int code) {
    words.insert(words.begin(), starsink_binary());
    words.push_back(pipeline_file());
    const Finished finished = run_process(words);
    EXPECT_EQ(finished.exit_code, code) << finished.out << finished.err;
    return finished.out + finished.err;
  }
};

TEST_F(KafkaDryRuns, StartAtTheGroupsOffsetsAndMoveNone) {
  use_at_least_once();
  kafka_.produce("log", 0, "loaded before");
  send(0, 1, 3);
  kafka_.commit(kGroup, "log", 0, 2);
  EXPECT_THAT(output_of({"check"}, 0),
              AllOf(HasSubstr("log-0: 2 records from offset 2"), HasSubstr("log-1: 0 records from offset 0"),
                    HasSubstr("1 table: test.log")));
  EXPECT_THAT(output_of({"run", "--dry-run"}, 0), HasSubstr("2 rows"));
  EXPECT_EQ(kafka_.committed(kGroup, "log", 0), 2);

  kafka_.produce("log", 0, R"({"id":"abc"})");
  kafka_.produce("log", 1, "not json");
  kafka_.flush();
  EXPECT_THAT(output_of({"check"}, 65),
              AllOf(HasSubstr("log-0 offset 4: "), HasSubstr("log-1 offset 0: "), HasSubstr(": 2 problems")));
  EXPECT_EQ(server_.value("SELECT COUNT(*) FROM log"), "0");
}

TEST_F(KafkaDryRuns, CheckLeavesARunningJobAloneAndFindsDeletedRecords) {
  send(0, 1, 5);
  Process& job = start();
  ASSERT_TRUE(has_ids(1, 5));
  const uint64_t epoch = progress("log-0").value().epoch;
  EXPECT_THAT(output_of({"check"}, 0), HasSubstr("log-0: 0 records from offset 5"));
  EXPECT_EQ(progress("log-0").value().epoch, epoch);
  EXPECT_THAT(job.err(), Not(HasSubstr("gave up")));
  stop(job);

  // The mock drops a partition's oldest records beyond 5 MB.
  send(0, 6, 150, "log", std::string(60'000, 'x'));
  EXPECT_THAT(output_of({"check"}, 65), HasSubstr("log-0 offset 5 is out of range: the partition now starts at"));
}

TEST_F(KafkaDryRuns, CheckDoesNotWaitForARecordThatNamesTheDatabase) {
  sink_.erase("sink.database");
  source_["format"] = "events";
  EXPECT_THAT(output_of({"check"}, 0), HasSubstr("read 0 records"));
}

TEST_F(KafkaDryRuns, CheckReadsTheOtherTopicsIfOneIsMissing) {
  source_["topics"] = "[log, absent]";
  rd_kafka_mock_topic_set_error(kafka_.cluster(), "absent", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  kafka_.produce("log", 0, R"({"id":"abc"})");
  kafka_.flush();
  EXPECT_THAT(output_of({"check"}, 78), AllOf(HasSubstr("no topic 'absent'"), HasSubstr("log-0 offset 0: "),
                                              HasSubstr(": 2 problems"), Not(HasSubstr("waiting"))));
  source_["topics"] = "absent";
  EXPECT_THAT(output_of({"check"}, 78), AllOf(HasSubstr("read 0 records"), HasSubstr(": 1 problem")));
}

TEST_F(KafkaDryRuns, EndWhenRecordsDoNotComeAndSayWhichAreLeft) {
  sink_["sink.retry.timeout"] = "3s";
  send(0, 1, 3);
  // The mock hides nothing behind an open transaction, so its fetches fail instead. They are retried twice a second.
  constexpr int16_t kFetchRequest = 1;
  const std::vector<rd_kafka_resp_err_t> errors(1000, RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT);
  rd_kafka_mock_push_request_errors_array(kafka_.cluster(), kFetchRequest, errors.size(), errors.data());
  EXPECT_THAT(output_of({"run", "--dry-run"}, 0),
              AllOf(HasSubstr("It has not read log-0 from offset 0."), HasSubstr("0 rows")));
}

TEST_F(KafkaDryRuns, CheckAssemblesTransactions) {
  source_["format"] = "debezium-json";
  source_["transaction-topic"] = "marks";
  other_blocks_ = "route: [{source-table: public.log, sink-table: test.log}]\n";
  kafka_.create_topic("marks", 1);
  kafka_.produce("marks", 0, debezium_begin(7));
  kafka_.produce("marks", 0, debezium_end(7, {{"log", 1}}));
  kafka_.produce("log", 1, debezium_row("log", 1, debezium_place(7, 1), std::string(70'000, 'x')));
  kafka_.flush();
  pipeline_["schema.change.behavior"] = "exception";
  EXPECT_THAT(output_of({"check"}, 65), HasSubstr("log-1 offset 0: "));
  EXPECT_EQ(kafka_.committed(kGroup, "marks", 0), -1);
}

}  // namespace
}  // namespace starsink::test
