#include <fmt/format.h>
#include <openssl/evp.h>

#include <ctime>

#include "base/json_cursor.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "formats/property.h"
#include "formats/type_names.h"
#include "pipeline/values/column_profile.h"
#include "pipeline/values/type_mapping.h"
#include "values/encoding.h"

namespace starsink::values {
namespace {

using test::encoded;
using test::expect_property;

template <typename Number>
Number any_between(Number low, Number high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high));
}

/// By the C library, which shares no code with the encoder.
std::string utc_text(int64_t seconds, int micros) {
  std::tm parts{};
  const std::time_t time = seconds;
  gmtime_r(&time, &parts);
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}{}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     parts.tm_hour, parts.tm_min, parts.tm_sec, micros == 0 ? "" : fmt::format(".{:06}", micros));
}

int64_t any_second() { return any_between<int64_t>(-62'000'000'000, 253'000'000'000); }

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

TEST(ValueProperties, APackedDecimalKeepsEveryDigit) {
  expect_property([](int64_t high, uint64_t low) {
    const auto bytes_kept = any_between<size_t>(1, 17);
    const auto unused_bits = 128 - 8 * bytes_kept;
    const auto number =
        static_cast<__int128>((static_cast<unsigned __int128>(high) << 64 | low) << unused_bits) >> unused_bits;
    std::string bytes;
    for (size_t i = bytes_kept; i-- > 0;) bytes += static_cast<char>(number >> (8 * i));
    const auto scale = any_between<size_t>(1, 45);
    std::string expected = fmt::format("{:0{}}", number, scale + 1 + (number < 0 ? 1 : 0));
    expected.insert(expected.size() - scale, ".");
    RC_ASSERT(encoded(parse_source_type(fmt::format("decimal-base64({})", scale)), "DECIMAL(38,9)",
                      json_string(to_base64(bytes))) == expected);
  });
}

TEST(ValueProperties, AWallClockTimeIsTheSameInAnyZone) {
  expect_property([] {
    const int64_t seconds = any_second();
    const int micros = any_between(0, 1'000'000);
    const EncoderState state{
        .zone = load_time_zone(*rc::gen::element("UTC", "Asia/Kathmandu", "America/New_York")).value()};
    RC_ASSERT(encoded(parse_source_type("local-epoch-micros"), "DATETIME", std::to_string(seconds * 1'000'000 + micros),
                      state) == json_string(utc_text(seconds, micros)));
  });
}

TEST(ValueProperties, AnInstantMovesByTheDifferenceOfOffsets) {
  expect_property([] {
    const auto offset_text = [](int minutes) {
      return fmt::format("{}{:02}:{:02}", minutes < 0 ? '-' : '+', std::abs(minutes) / 60, std::abs(minutes) % 60);
    };
    const int64_t seconds = any_second();
    const int from = any_between(-840, 841);
    const int to = any_between(-840, 841);
    const std::string token = json_string(utc_text(seconds + from * 60, 7) + offset_text(from));
    RC_ASSERT(encoded({}, "DATETIME", token, {.zone = load_time_zone("GMT" + offset_text(to)).value()}) ==
              json_string(utc_text(seconds + to * 60, 7)));
  });
}

TEST(ValueProperties, BinaryGivesTheSameHexInEveryForm) {
  expect_property([](const std::vector<uint8_t>& bytes) {
    std::string hex;
    std::string latin1;
    for (const uint8_t byte : bytes) {
      hex += fmt::format("{:02x}", byte);
      latin1 += fmt::format("\\u{:04x}", byte);
    }
    const std::string base64 = to_base64(std::string(bytes.begin(), bytes.end()));
    RC_ASSERT(encoded(parse_source_type("base64"), "VARBINARY", json_string(base64)) == json_string(hex));
    RC_ASSERT(encoded(formats::mysql_type("blob"), "STRING", '"' + latin1 + '"') == json_string(hex));
  });
}

TEST(ValueProperties, AnArrayLiteralKeepsItsElements) {
  expect_property(
      [] {
        std::vector<std::string> literals;
        std::vector<std::string> expected;
        for (const auto& text : *rc::gen::container<std::vector<std::string>>(
                 rc::gen::container<std::string>(rc::gen::elementOf(std::string("a \"\\,{}[\n"))))) {
          std::string& literal = literals.emplace_back("\"");
          for (const char c : text) literal += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
          literal += '"';
          expected.push_back(json_string(text));
        }
        RC_ASSERT(encoded(formats::postgres_type("text[]"), "ARRAY<STRING>",
                          json_string('{' + join(literals, ",") + '}')) == '[' + join(expected, ",") + ']');
      },
      100);
}

TEST(ValueProperties, AGroupedNumberIsReadByItsSeparator) {
  expect_property([](uint64_t whole, bool comma) {
    std::string text = std::to_string(whole);
    for (auto at = static_cast<ptrdiff_t>(text.size()) - 3; at > 0; at -= 3)
      text.insert(static_cast<size_t>(at), comma ? "." : ",");
    const char separator = comma ? ',' : '.';
    RC_ASSERT(encoded(test::kCsvText, "DECIMAL(38,3)", json_string(text + separator + "125"),
                      {.decimal_separator = separator}) == fmt::format("{}.125", whole));
  });
}

TEST(ValueProperties, AnInferredTypeHoldsEveryNumberOfItsSample) {
  const auto any_number = [] {
    const auto digits = [] { return std::to_string(*rc::gen::arbitrary<uint64_t>()); };
    return *rc::gen::element<std::string>("", "-", "1" + digits()) + digits() +
           *rc::gen::element<std::string>("", '.' + digits(), "e40");
  };
  expect_property([&] {
    const std::string first = any_number();
    const std::string second = any_number();
    ColumnProfile profile;
    profile.add({}, first, {});
    profile.add({}, second, {});
    const ColumnType inferred = profile.type(ColumnProfile::Role::kValue).value();
    RC_ASSERT(holds_cell(inferred, first) && holds_cell(inferred, second));
  });
}

}  // namespace
}  // namespace starsink::values
