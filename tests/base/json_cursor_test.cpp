#include "base/json_cursor.h"

#include <gtest/gtest.h>

#include <string>

namespace starsink {
namespace {

TEST(JsonEscapes, DecodeToUtf8OfEveryLength) {
  EXPECT_EQ(text_of(R"("a\"\\\/\b\f\n\r\tz")"), "a\"\\/\b\f\n\r\tz");
  EXPECT_EQ(text_of(R"("\u0000\u007f")"), std::string("\0\x7f", 2));
  EXPECT_EQ(text_of(R"("\u0080\u07FF\u0800\ud7ff\ue000\uffff")"), "\u0080\u07FF\u0800\ud7ff\ue000\uffff");
  EXPECT_EQ(text_of(R"("\ud800\udc00é\udbff\udfff")"), "\U00010000é\U0010FFFF");
}

TEST(JsonEscapes, AMalformedOneIsRefusedByValidatingAndByDecoding) {
  for (const char* quoted : {R"("\x")", R"("\")", R"("\é")", R"("\u12")", R"("\u12g4")", R"("\u+123")", R"("\ud800")",
                             R"("\udc00")", R"("\ud800\n")", R"("\ud800\ud800")", R"("\udc00\udc00")"}) {
    std::string text;
    EXPECT_FALSE(is_json(quoted)) << quoted;
    EXPECT_FALSE(append_unescaped(text, quoted)) << quoted;
  }
}

}  // namespace
}  // namespace starsink
