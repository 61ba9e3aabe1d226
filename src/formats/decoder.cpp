#include "formats/decoder.h"

#include <algorithm>
#include <array>

#include "formats/bad_data.h"
#include "formats/json_decoder.h"

namespace starsink::formats {
namespace {

struct KnownFormat {
  std::string_view name;
  Format format;
  std::unique_ptr<Decoder> (*make)(const DecoderOptions&);
};

constexpr auto kKnownFormats = std::to_array<KnownFormat>({
    {"events", Format::kEvents, make_events_decoder},
    {"json", Format::kJson, make_json_rows_decoder},
    {"csv", Format::kCsv, make_csv_decoder},
    {"wal2json", Format::kWal2json, make_wal2json_decoder},
    {"debezium-json", Format::kDebezium, make_debezium_decoder},
    {"canal-json", Format::kCanal, make_canal_decoder},
    {"maxwell-json", Format::kMaxwell, make_maxwell_decoder},
});

}  // namespace

std::optional<Format> parse_format(std::string_view name) {
  const auto* known = std::ranges::find(kKnownFormats, name, &KnownFormat::name);
  return known == kKnownFormats.end() ? std::nullopt : std::optional(known->format);
}

std::unique_ptr<Decoder> make_decoder(const DecoderOptions& options) {
  return std::ranges::find(kKnownFormats, options.format, &KnownFormat::format)->make(options);
}

std::string_view strip_confluent_framing(std::string_view bytes) {
  constexpr size_t kPrefixBytes = 5;  // A zero, then the schema's id.
  constexpr std::string_view kRemedy = ", which starsink does not read; have the producer write JSON (JsonConverter)";
  if (bytes.starts_with("Obj\x01") || bytes.starts_with("\xC3\x01")) refuse("this is Avro" + std::string(kRemedy));
  if (bytes.size() < kPrefixBytes || bytes[0] != '\0') return bytes;
  bytes.remove_prefix(kPrefixBytes);
  const std::string_view body = trim(bytes);
  if (body == "null" || (body.starts_with('{') && body.ends_with('}'))) return bytes;
  refuse("this is Avro or Protobuf in Confluent's framing" + std::string(kRemedy));
}

}  // namespace starsink::formats
