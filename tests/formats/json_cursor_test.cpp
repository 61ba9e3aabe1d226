#include "base/json_cursor.h"

#include <gmock/gmock.h>
#include <simdjson.h>

#include "formats/property.h"
#include "starsink/error.h"

namespace starsink::formats {
namespace {

TEST(JsonCursor, AcceptsNumbersOfAnySize) {
  for (const auto* text :
       {"170141183460469231731687303715884105728", "-0", "1e999", "0.1E-5", " [ ] ", R"("\ud83d\ude80")"}) {
    EXPECT_TRUE(is_json(text)) << text;
  }
}

TEST(JsonCursor, RefusesWhatJsonForbids) {
  for (const auto* text : {"",
                           "01",
                           "1.",
                           ".5",
                           "+1",
                           "-",
                           "1e",
                           "NaN",
                           "tru",
                           "nulll",
                           "[1,]",
                           "[1 2]",
                           "{,}",
                           R"({"a"})",
                           R"({"a":1,})",
                           R"({a:1})",
                           R"({"a":1])",
                           "\"a\tb\"",
                           R"("\x")",
                           R"("\u12")",
                           R"("\u-123")",
                           R"("\ud83d")",
                           R"("\ude80")",
                           "\"\xE9\"",
                           "\"\xC0\x80\"",
                           "\"a long string with \xED\xA0\x80 in it\"",
                           "{}{}"}) {
    EXPECT_FALSE(is_json(text)) << text;
  }
}

TEST(JsonCursor, NamesATrailingComma) {
  for (const auto* text : {"[1, ]", R"({"a":1,})"})
    EXPECT_THAT([&] { JsonCursor(text).value(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("no comma")));
}

TEST(JsonCursor, AgreesWithSimdjsonOnEditedText) {
  const std::string sample =
      R"({"a":[1,-2.5,{"b":null},true], "text":"more than sixteen bytes \"é\" \u00e9\n","c":{}})";
  const std::string alphabet = "{}[]\",:\\ \n0-.ut\x01\xC3";
  test::expect_property(
      [&] {
        std::string text = sample;
        for (int edits = *rc::gen::inRange(1, 3); edits > 0; --edits) {
          const size_t at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size()));
          text.replace(at, *rc::gen::element<size_t>(0, 1), *rc::gen::element<size_t>(0, 1),
                       *rc::gen::elementOf(alphabet));
        }
        simdjson::dom::parser parser;
        RC_ASSERT(is_json(text) == (parser.parse(text).error() == simdjson::SUCCESS));
      },
      5000);
}

}  // namespace
}  // namespace starsink::formats
