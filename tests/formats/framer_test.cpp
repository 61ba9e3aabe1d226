#include "formats/framing/framer.h"

#define ZLIB_CONST
#include <gmock/gmock.h>
#include <zlib.h>
#include <zstd.h>

#include "formats/transcript.h"

namespace starsink::formats {
namespace {

using test::Lines;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Lines frame_in_pieces(std::string_view bytes, size_t piece, const FramerOptions& options, std::vector<uint64_t>& ends) {
  Framer framer(options);
  Lines records;
  for (size_t at = 0; at < bytes.size() + piece; at += piece) {
    at < bytes.size() ? framer.feed(bytes.substr(at, piece)) : framer.finish();
    while (const auto record = framer.next()) {
      records.push_back(fmt::format("{}:{}", record->line, record->text));
      ends.push_back(record->end);
    }
  }
  return records;
}

/// The records as "line:text", which must be the same when the bytes come one at a time.
Lines frame(std::string_view bytes, const FramerOptions& options = {}) {
  std::vector<uint64_t> ends;
  std::vector<uint64_t> bytewise_ends;
  Lines records = frame_in_pieces(bytes, bytes.size() + 1, options, ends);
  EXPECT_EQ(frame_in_pieces(bytes, 1, options, bytewise_ends), records);
  EXPECT_EQ(bytewise_ends, ends);
  return records;
}

auto refused_for(const std::string& cause) { return ThrowsMessage<Error>(HasSubstr(cause)); }

std::string gzip(std::string_view text) {
  std::string packed(text.size() + 100, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(text.data()),
                  .avail_in = static_cast<uInt>(text.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = static_cast<uInt>(packed.size())};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

std::string utf16(std::u16string_view text, bool little) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(little ? unit : unit >> 8);
    bytes += static_cast<char>(little ? unit >> 8 : unit);
  }
  return bytes;
}

TEST(Framer, TakesLinesHoweverTheyEnd) {
  EXPECT_THAT(frame("\xEF\xBB\xBF{\"a\":1}\r\n\r\n  \n{\"a\":2} \r\n{\"a\":3}"),
              ElementsAre(R"(1:{"a":1})", R"(4:{"a":2})", R"(5:{"a":3})"));
  EXPECT_THAT(frame("{}\r{}\r"), ElementsAre("1:{}", "2:{}"));
  EXPECT_THAT(frame("{}{},\n{},\nnull\n"), ElementsAre("1:{}", "1:{}", "2:{}", "3:null"));
  EXPECT_THAT(frame(""), ElementsAre());
}

TEST(Framer, TakesPrettyPrintedObjectsAndArrays) {
  EXPECT_THAT(frame("{\n \"a\": [\n  {\"b\": \"}\\\"\"}\n ]\n}\n{\n}\n"),
              ElementsAre("1:{\n \"a\": [\n  {\"b\": \"}\\\"\"}\n ]\n}", "6:{\n}"));
  EXPECT_THAT(frame("[\n{\"a\":1},\n{\"a\":\n2}, null, 7\n]\n"),
              ElementsAre(R"(2:{"a":1})", "3:{\"a\":\n2}", "4:null", "4:7"));
  EXPECT_THAT(frame("{}\n{}\n{\n \"a\": 1\n}\n{}\n"), ElementsAre("1:{}", "2:{}", "3:{\n \"a\": 1\n}", "6:{}"));
  EXPECT_THAT([] { frame("[{},{}"); }, refused_for("inside a JSON array"));
}

TEST(Framer, SkipsCommentsOnlyAtTheStart) {
  EXPECT_THAT(frame("/*\n * {\"no\":1}\n */\n# {\n// x\n{}\n/* y\n{}"), ElementsAre("6:{}", "7:/* y", "8:{}"));
  EXPECT_THAT([] { frame("/* {}\n{}\n"); }, refused_for("inside a comment"));
}

TEST(Framer, AMalformedLineHarmsNoOther) {
  for (const std::string bad : {R"({"a":1)", R"({"a":"x)", R"({"a":1,)", R"({"a":{"b":1})", R"({"a":1}})", "oops"}) {
    EXPECT_THAT(frame(bad + "\n{\"z\":1}\n"), ElementsAre("1:" + bad, R"(2:{"z":1})"));
  }
  for (const std::string bad : {R"({"a":)", R"({"a":[)", R"({"a":1}x)", "[INFO] started", "{"}) {
    EXPECT_THAT(frame("{}\n" + bad + "\n{\"z\":1}\n"), ElementsAre("1:{}", "2:" + bad, R"(3:{"z":1})"));
  }
}

TEST(Framer, HoldsAHalfWrittenLine) {
  const std::string_view input = "{\"a\":1}\n{\"a\":2}\n{\"a\":3}\n";
  Framer framer;
  framer.feed(input.substr(0, 12));
  EXPECT_EQ(framer.next().value().end, 7);
  EXPECT_FALSE(framer.next());
  framer.feed(input.substr(12));
  const Record second = framer.next().value();
  EXPECT_EQ(second.text, R"({"a":2})");

  EXPECT_EQ(second.end, 15);
}

TEST(Framer, UnpacksByContent) {
  for (const auto pack : {gzip, zstd}) {
    const std::string members = pack("{\"a\":1}\n{\"a\"") + pack("") + pack(":2}\n");
    EXPECT_THAT(frame(members), ElementsAre(R"(1:{"a":1})", R"(2:{"a":2})"));
    EXPECT_THAT([&] { frame(members.substr(0, members.size() - 2)); }, refused_for("cut short"));
    EXPECT_THROW(frame(members + "trailing"), Error);
  }
  EXPECT_THAT([] { frame("PK\x03\x04...", {.csv = true}); }, refused_for("Excel"));
  EXPECT_THAT(frame("PK,B\n", {.csv = true}), ElementsAre("1:PK,B"));
}

TEST(Framer, ReadsUtf16) {
  for (const bool little : {true, false}) {
    EXPECT_THAT(frame(utf16(u"\uFEFF{\"a\":\"é数🚀\"}\r\n", little)), ElementsAre(R"(1:{"a":"é数🚀"})"));
    EXPECT_THAT(frame(gzip(utf16(u"\uFEFF{}\n", little))), ElementsAre("1:{}"));
    EXPECT_THAT([&] { frame(utf16(u"\uFEFF{}", little) + "x"); }, refused_for("middle of a character"));
  }
}

TEST(Framer, ReadsTheEncodingThatItIsGiven) {
  const auto csv = [](std::string_view bytes, const char* name) {
    return frame(bytes, {.csv = true, .encoding = name});
  };
  EXPECT_THAT(csv("K\xF6ln\n", "Latin-1"), ElementsAre("1:Köln"));
  EXPECT_THAT(csv(zstd("5 \x80"), "windows-1252"), ElementsAre("1:5 €"));
  EXPECT_THAT(csv("\xB1\xB1\xBE\xA9\n\xB0\x7C", "GBK"), ElementsAre("1:北京", "2:皘"));
  // The second byte of this character is a backslash in ASCII.
  EXPECT_THAT(frame("{\"a\":\"\x95\x5C\"}\n", {.encoding = "Shift_JIS"}), ElementsAre(R"(1:{"a":"表"})"));
  EXPECT_THAT(csv(utf16(u"上,🚀\n", true), "utf-16le"), ElementsAre("1:上,🚀"));
  EXPECT_THAT(csv("", "UTF-16"), ElementsAre());
  EXPECT_THAT(frame(std::string("\xFF\xFE\0\0{\0\0\0}\0\0\0", 12)), ElementsAre("1:{}"));
  EXPECT_THAT(csv("+/v8-a\n", ""), ElementsAre("1:+/v8-a"));
  EXPECT_THAT([&] { csv("a\n", "Klingon"); }, refused_for("'Klingon' is not an encoding"));
}

TEST(Framer, ConvertsSurrogatePairsAcrossItsBuffers) {
  std::u16string wide = u"\uFEFF";
  std::string narrow = "1:";
  for (int i = 0; i < 20'000; ++i) {
    wide += u"🚀";
    narrow += "🚀";
  }
  EXPECT_THAT(frame(utf16(wide, true), {.csv = true}), ElementsAre(narrow));
}

TEST(Framer, CountsOffsetsInUtf8WithTheMarkAsThreeBytes) {
  for (const char* encoding : {"", "UTF-16", "UTF-16LE"}) {
    std::vector<uint64_t> ends;
    frame_in_pieces(utf16(u"\uFEFFé\n数\n", true), 3, {.csv = true, .encoding = encoding}, ends);
    EXPECT_THAT(ends, ElementsAre(5, 9)) << encoding;
  }
}

TEST(Framer, ReturnsTheRecordsBeforeAnInvalidByte) {
  for (const std::string_view input : {"a\nb\nc\x81\x20\nd\n", "a\nb\nc\x81"}) {
    Framer framer({.csv = true, .encoding = "Shift_JIS"});
    framer.feed(input);
    framer.finish();
    EXPECT_EQ(framer.next().value().text, "a");
    EXPECT_EQ(framer.next().value().text, "b");
    EXPECT_THAT([&] { framer.next(); }, testing::AllOf(refused_for("Shift_JIS"), refused_for("source.encoding")));
    EXPECT_EQ(framer.line(), 3);
  }
}

// Stored positions and their hashes count these three bytes.
TEST(Framer, PassesHalfASurrogatePairOnAsInvalidUtf8) {
  for (const bool little : {true, false}) {
    const std::string bytes = utf16(u"\uFEFF\xD83D\n\xDE80z\n\xD83D🚀\nb\n", little);
    for (size_t piece = 1; piece <= bytes.size(); ++piece) {
      Framer framer({.csv = true});
      std::vector<std::string> texts;
      for (size_t at = 0; at < bytes.size(); at += piece) {
        framer.feed(std::string_view(bytes).substr(at, piece));
        while (const auto record = framer.next()) texts.emplace_back(record->text);
      }
      EXPECT_THAT(texts, ElementsAre("\xED\xA0\xBD", "\xED\xBA\x80z", "\xED\xA0\xBD🚀", "b")) << piece;
    }
  }
}

TEST(Framer, KeepsAsciiControlCharactersInEveryEncoding) {
  for (const char* encoding : {"Shift_JIS", "cp932", "cp437", "cp850", "cp866", "GBK", "Big5", "windows-1252"}) {
    EXPECT_THAT(frame("a\x1Az\x1Cz\x7Fz\n", {.csv = true, .encoding = encoding}), ElementsAre("1:a\x1Az\x1Cz\x7Fz"))
        << encoding;
  }
}

TEST(Framer, RefusesAnEncodingThatTheFirstBytesContradict) {
  for (const bool little : {true, false}) {
    for (const char* encoding : {"", "Latin-1", "UTF-16"}) {
      // One of the two bytes of 上 is a line feed in ASCII.
      for (const std::u16string_view text : {u"{}\n", u"Иван\n", u"上海\n"}) {
        Framer framer({.csv = true, .encoding = encoding});
        const std::string bytes = utf16(text, little);
        framer.feed(bytes);
        EXPECT_THAT([&] { framer.next(); }, refused_for("source.encoding"));
      }
    }
  }
  EXPECT_THAT([] { frame("\xEF\xBB\xBF{}", {.encoding = "GBK"}); }, refused_for("mark of UTF-8"));
  EXPECT_THAT([] { frame(utf16(u"\uFEFF{}", true), {.encoding = "UTF-16BE"}); }, refused_for("mark of UTF-16LE"));
  EXPECT_THAT(frame(std::string("{}\nx\0\n{}\n", 9)), testing::SizeIs(3));
  EXPECT_THAT(frame(std::string("a\nx\0\n", 5), {.csv = true, .encoding = "UTF-8"}), testing::SizeIs(2));
  EXPECT_THAT(frame(std::string("a,b,c\n1,x\0,y\n", 13), {.csv = true}), testing::SizeIs(2));
  EXPECT_THAT(frame(std::string("a\nx\0y\n", 6), {.csv = true}), testing::SizeIs(2));
  EXPECT_THAT([] { frame(utf16(u"{}", true)); }, refused_for("source.encoding"));
  EXPECT_THAT([] { frame(utf16(u"{}", false)); }, refused_for("source.encoding"));
}

TEST(Framer, RefusesUnmarkedUtf16WhoseFirstDelimiterComesLate) {
  for (const bool little : {true, false}) {
    const std::string long_field = utf16(std::u16string(200, u'a') + u",b\n", little);
    EXPECT_THAT([&] { frame(long_field, {.csv = true}); }, refused_for("source.encoding"));
    EXPECT_THAT([&] { frame(utf16(u" {}\n", little)); }, refused_for("source.encoding"));
  }
}

TEST(Framer, RefusesALongRecordBeforeUnpackingTheRest) {
  for (const auto pack : {gzip, zstd}) {
    // Damage at the end would be reported first, if unpacking went that far.
    const std::string packed = pack("{}\n{\"a\":\"" + std::string(256 << 10, 'x')) + "damage";
    Framer framer({.max_record_bytes = 1000});
    framer.feed(packed);
    EXPECT_TRUE(framer.next());
    EXPECT_THAT([&] { framer.next(); }, refused_for("pipeline.max-line-size"));
    EXPECT_EQ(framer.line(), 2);
  }
  EXPECT_THAT(frame("{\"a\":1}\r\n{\"a\":2}\r\n", {.max_record_bytes = 7}), testing::SizeIs(2));
  EXPECT_THAT([] { frame("{\"a\":12}\n", {.max_record_bytes = 7}); }, refused_for("limit of 7 bytes"));
}

TEST(Framer, TakesALineOfTheDefaultLimit) {
  const std::string input = "{}\n{" + std::string((64 << 20) - 2, 'x') + "}\n";
  Framer framer;
  framer.feed(input);
  EXPECT_TRUE(framer.next());
  EXPECT_EQ(framer.next().value().text.size(), 64 << 20);
}

TEST(Framer, KeepsQuotedLineBreaksInCsv) {
  EXPECT_THAT(frame("\xEF\xBB\xBF\"a\";b\r\n\r\n1;\"x\r\n\"\"y\"\r2;5\" disk\n3;", {.csv = true}),
              ElementsAre("1:\"a\";b", "3:1;\"x\r\n\"\"y\"", "5:2;5\" disk", "6:3;"));
  EXPECT_THAT([] { frame("a\n\"b\nc\n", {.csv = true}); }, refused_for("never closed"));
}

}  // namespace
}  // namespace starsink::formats
