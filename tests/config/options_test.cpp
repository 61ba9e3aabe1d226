#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "config/options/option.h"
#include "config/pipeline_text.h"
#include "config/reference.h"

namespace starsink::config {
namespace {

TEST(ConfigSet, ReadsSizes) {
  const auto size = [](const char* text) { return Config().set("sink.buffer-flush.max-bytes", text).buffer_size; };
  EXPECT_EQ(size("134217728"), 128U << 20);
  EXPECT_EQ(size("128 MiB"), 128U << 20);
  EXPECT_EQ(size("1kb"), 1024U);
  for (const char* bad : {"", "1023", "-1", "1.5mb", "mb", "12 parsecs", "18446744073709551615kb"}) {
    EXPECT_THAT([&] { size(bad); }, ThrowsMessage<Error>(StartsWith("sink.buffer-flush.max-bytes: "))) << bad;
  }
}

TEST(ConfigSet, ReadsDurations) {
  const auto ms = [](const char* text) { return Config().set("sink.retry.timeout", text).retry_timeout.count(); };
  EXPECT_EQ(ms("0"), 0);
  EXPECT_EQ(ms("250"), 250);
  EXPECT_EQ(ms("30 MIN"), 1'800'000);
  EXPECT_EQ(ms("7 days"), 604'800'000);
  EXPECT_EQ(ms("3000000 µs"), 3000);
  for (const char* bad : {"1.5s", "-1", "5 fortnights", "99999999d"}) {
    EXPECT_THAT([&] { ms(bad); }, ThrowsMessage<Error>(HasSubstr("is not a duration"))) << bad;
  }
}

TEST(ConfigSet, SetsEveryOptionOfTheLibrary) {
  Config config;
  config.set("sink.properties.Timeout", "9").set("sink.host-rewrite", "be-0:8040=10.0.0.1:8041;be-1=10.0.0.2");
  config.set("pipeline.name", "${job}").set("source.removed-partitions.retention", "0").set("sink.max-retries", "3");
  EXPECT_THAT(config.load_properties, ElementsAre(Pair("timeout", "9")));
  EXPECT_THAT(config.host_rewrites, ElementsAre(Pair("be-0:8040", "10.0.0.1:8041"), Pair("be-1", "10.0.0.2")));
  EXPECT_EQ(config.job_name, "${job}");
  EXPECT_EQ(config.tombstone_retention.count(), 0);
}

TEST(ConfigSet, RefusesOtherNames) {
  EXPECT_THAT([] { Config().set("sink.semantics", "x"); }, ThrowsMessage<Error>(HasSubstr("'sink.semantic'?")));
  EXPECT_THAT([] { Config().set("pipeline.dead-letter", "x"); }, ThrowsMessage<Error>(HasSubstr("binary")));
  EXPECT_THAT([] { Config().set("sink.blackhole", "true"); }, ThrowsMessage<Error>(HasSubstr("not supported")));
}

TEST(OptionTable, EachOptionIsFoundUnderItsOwnNameAndReadsItsDefaultBack) {
  Settings settings;
  const OptionGroups groups = block_groups(settings);
  for (const auto& group : groups) {
    for (const auto& option : group.options) {
      EXPECT_EQ(find_option(groups, group.block, option.name).value().option, &option) << option.name;
      const std::string initial = option.field.show();
      if (!initial.empty()) option.field.read({.items = {initial}});
      EXPECT_EQ(option.field.show(), initial) << option.name;
      EXPECT_THAT(options_help(), HasSubstr("  " + std::string(option.name)));
    }
  }
}

TEST(OptionTable, MasksSecrets) {
  const Settings settings = settings_of(R"(
source:
  type: kafka
  topics: a
  properties: {bootstrap.servers: k, sasl.password: s3cret1, sasl.username: reader}
sink:
  password: s3cret2
  jdbc-url: jdbc:mysql://fe:9030?useSSL=true&password=s3cret3
  sink.proxy: http://me:s3cret4@proxy:3128
)");
  EXPECT_THAT(join(describe(settings), "\n"),
              AllOf(Not(HasSubstr("s3cret")), HasSubstr("sasl.username=reader"), HasSubstr("me:****@proxy")));
  EXPECT_THAT(secrets(settings), ::testing::UnorderedElementsAre("s3cret1", "s3cret2", "s3cret3", "s3cret4"));
}

TEST(ShippedPipelines, LoadAndCoverEverySource) {
  setenv("STARROCKS_PASSWORD", "x", 1);
  std::set<std::string> types;
  for (const auto& file : std::filesystem::directory_iterator("config")) {
    if (file.path().extension() != ".yaml") continue;
    const Settings settings = load_settings(file.path());
    EXPECT_THAT(settings.notices, IsEmpty()) << file.path();
    EXPECT_EQ(Config::load(file.path()).password, "x") << file.path();
    types.insert(settings.source.type);
  }
  EXPECT_THAT(types, ElementsAre("file", "http", "kafka", "stdin"));
}

}  // namespace
}  // namespace starsink::config
