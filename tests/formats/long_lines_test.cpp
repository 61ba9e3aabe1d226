#include <fmt/format.h>
#include <gmock/gmock.h>
#include <xxhash.h>

#include "formats/framing/framer.h"

namespace starsink::formats {
namespace {

/// Each record's line, end and hash, on which a file's position depends, and the blank lines above it.
std::vector<std::string> fingerprints(std::string_view bytes, size_t piece, const FramerOptions& options) {
  Framer framer(options);
  std::vector<std::string> records;
  for (size_t at = 0; at < bytes.size() + piece; at += piece) {
    at < bytes.size() ? framer.feed(bytes.substr(at, piece)) : framer.finish();
    while (const auto record = framer.next()) {
      EXPECT_TRUE(record->omitted_hash || record->text.size() <= options.max_record_bytes);
      const uint64_t hash = record->omitted_hash.value_or(XXH3_64bits(record->text.data(), record->text.size()));
      records.push_back(fmt::format("{} {} {} {}", record->line, record->end, hash, record->blank_lines_above));
    }
  }
  return records;
}

/// Puts a long text in place of each "@".
std::string lengthened(std::string_view form) {
  std::string text;
  for (const char c : form) text.append(c == '@' ? 300 : 1, c);
  return text;
}

FramerOptions omitting(bool csv) { return {.csv = csv, .max_record_bytes = 20, .omits_long_lines = true}; }

TEST(LongLines, AreOmittedWithoutChangingAnyPosition) {
  for (const auto& [csv, form] : {std::pair(false, "{\"a\":\"@\"}\n{}\n{\"a\":[\"@}\\\"\"]} \t\r\n{}\n{\"@\":1}"),
                                  {false, "{}\r{\"a\":\"@\"}\r{}\r"},
                                  {true, "v\n1\n\n\n@\n\n2\n"},
                                  {true, "a,b\n1,\"@\"\"x\"\"y\"\r\n\"@\",3\n4,5\n6,@"}}) {
    SCOPED_TRACE(form);
    const std::string text = lengthened(form);
    const auto expected = fingerprints(text, text.size(), {.csv = csv});
    for (const size_t piece : {size_t{1}, size_t{7}, text.size()})
      EXPECT_EQ(fingerprints(text, piece, omitting(csv)), expected) << piece;
  }
}

TEST(LongLines, EndTheInputIfTheNextLineMayBeAPartOfThem) {
  for (const auto& [csv, form] : {std::pair(false, "{\"a\":\"@\",\"b\":[{}\n,{}]}\n"),
                                  {false, "{}\n{\"a\":\"@\n{}\n"},
                                  {false, "{}\n{\"a\":\"@\"}{}\n"},
                                  {false, "[{\"a\":\"@\"}\n,{}]"},
                                  {true, "a,b\n1,\"@\n2,3\"\n"},
                                  {true, "a,b\n5\" disk,\"@\n2,3\"\n"},
                                  {true, "a,b\n1;\"@,\",x\n2,3\"\n"}}) {
    const std::string text = lengthened(form);
    const FramerOptions options = omitting(csv);
    for (const size_t piece : {size_t{1}, text.size()}) {
      EXPECT_THAT([&] { fingerprints(text, piece, options); },
                  testing::ThrowsMessage<Error>(testing::HasSubstr("longer than the limit of 20 bytes")))
          << form;
    }
  }
}

TEST(LongLines, HaveNoSayInTheGuessOfTheDelimiter) {
  const std::string text = lengthened("a;b\nx,y,@;1\n1;\"a\nb;c\"\n2;d\n");
  const auto expected = fingerprints(text, text.size(), {.csv = true});
  ASSERT_EQ(expected.size(), 4U);
  for (const size_t piece : {size_t{1}, size_t{7}, text.size()})
    EXPECT_EQ(fingerprints(text, piece, omitting(true)), expected) << piece;
}

}  // namespace
}  // namespace starsink::formats
