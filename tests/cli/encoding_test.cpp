#include "cli/fixture.h"

namespace starsink::test {
namespace {

class Encoding : public CliTest {
 protected:
  Encoding() {
    source = {{"type", "file"}, {"format", "csv"}, {"path", "log.csv"}, {"table", "public.log"}};
    create_log();
  }

  Rows notes() { return server.rows("SELECT note FROM log ORDER BY id"); }

  static std::string utf16le(std::u16string_view text) {
    std::string bytes;
    for (const char16_t unit : text) bytes += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    return bytes;
  }
};

TEST_F(Encoding, Latin1NeedsTheOption) {
  dir.write("log.csv", "id,note\n1,K\xF6ln\n");
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("log.csv:2"), HasSubstr("source.encoding"))));
  source["encoding"] = "ISO-8859-1";
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"Köln"}}));
}

// The second byte of this character is a backslash in ASCII.
TEST_F(Encoding, GbkJsonComesThroughAPipe) {
  source["format"] = "json";
  source["encoding"] = "GBK";
  ASSERT_THAT(starsink("run", {"--input", "-"}, "{\"id\":1,\"note\":\"\xB1\xB1\xBE\xA9\xD5\x5C\"}\n"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"北京誠"}}));
}

TEST_F(Encoding, Utf16WithAMarkNeedsNoOption) {
  dir.write("log.csv", utf16le(u"\uFEFFid,note\r\n1,数🚀\r\n"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"数🚀"}}));
}

TEST_F(Encoding, Utf16WithoutAMarkStopsEvenWithADeadLetterFile) {
  pipeline["dead-letter"] = "dead.ndjson";
  dir.write("log.csv", utf16le(u"上海\nid,note\n1,数\n"));
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("log.csv:1"), HasSubstr("source.encoding"))));
  EXPECT_THAT(notes(), IsEmpty());
  source["encoding"] = "UTF-16LE";
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"数"}}));
}

TEST_F(Encoding, AnInvalidByteIsPlacedAndTheRunResumesThere) {
  exactly_once();
  source["encoding"] = "GBK";
  const std::string start = "id,note\n1,\xB1\xB1\n2,\xBE\xA9\n";
  dir.write("log.csv", start + "3,\x81 \n4,d\n");
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("log.csv:4"), HasSubstr("not valid GBK"))));
  dir.write("log.csv", start + "3,c\n4,d\n");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"北"}, {"京"}, {"c"}, {"d"}}));
}

TEST_F(Encoding, APositionCountsUtf8BytesAndTheMark) {
  exactly_once();
  dir.write("log.csv", utf16le(u"\uFEFFid,note\n1,数\n"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT source_offset FROM starsink_progress"), (Rows{{"16"}}));
  dir.append("log.csv", utf16le(u"2,é\n"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"数"}, {"é"}}));
}

TEST_F(Encoding, HalfASurrogatePairIsOneBadRowAndTheRunResumesAfterIt) {
  exactly_once();
  pipeline["dead-letter"] = "dead.ndjson";
  dir.write("log.csv", utf16le(u"\uFEFFid,note\n1,a\n2,\xD83D\n3,b\n"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT source_offset FROM starsink_progress"), (Rows{{"24"}}));
  dir.append("log.csv", utf16le(u"4,c\n"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(notes(), (Rows{{"a"}, {"b"}, {"c"}}));
}

TEST_F(Encoding, AMissingOptionIsNotTakenForAReplacedFile) {
  exactly_once();
  source["encoding"] = "UTF-16LE";
  dir.write("log.csv", utf16le(u"id,note\n1,a\n"));
  ASSERT_THAT(starsink("run"), exits(0));
  source.erase("encoding");
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("source.encoding"), Not(HasSubstr("reset")))));
  EXPECT_EQ(logged(), "1");
}

}  // namespace
}  // namespace starsink::test
