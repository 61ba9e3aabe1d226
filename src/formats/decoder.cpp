#include "formats/decoder.h"

#include "formats/bad_data.h"
#include "formats/json_decoder.h"

namespace starsink::formats {

std::unique_ptr<Decoder> make_decoder(const DecoderOptions& options) {
  switch (options.format) {
    case Format::kJson:
      return make_json_rows_decoder(options);
    case Format::kCsv:
      return make_csv_decoder(options);
    case Format::kWal2json:
      return make_wal2json_decoder(options);
    case Format::kDebezium:
      return make_debezium_decoder(options);
    case Format::kCanal:
      return make_canal_decoder(options);
    case Format::kMaxwell:
      return make_maxwell_decoder(options);
    case Format::kEvents:
      break;
  }
  return make_events_decoder(options);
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
