#include <simdjson.h>

#include <cstring>
#include <fstream>

#include "contenders.h"

namespace starsink::bench {
namespace {

namespace json = simdjson::ondemand;

/// Finds the fields as raw text. It converts, checks and copies nothing.
struct Extractor {
  void take(std::string_view token) { bytes += token.size(); }

  void take_row(json::object row) {
    ++rows;
    for (json::field field : row) {
      bytes += field.key().raw()[0] != '\0' ? 1 : 0;
      take(field.value().raw_json_token());
    }
  }

  void event(json::object change) {
    take(change.find_field("table").raw_json_token());
    take_row(change.find_field("row"));
  }

  void debezium(json::object change) {
    take(change.find_field("before").raw_json_token());
    take_row(change.find_field("after"));
    json::object source = change.find_field("source");
    for (const std::string_view name : {"db", "table"}) take(source.find_field(name).raw_json_token());
    for (const std::string_view name : {"op", "transaction"}) take(change.find_field(name).raw_json_token());
  }

  void wal2json(json::object change) {
    const bool is_row = std::string_view(change.find_field("action").raw_json_token()) == R"("I")";
    take(change.find_field("lsn").raw_json_token());
    if (!is_row) return;
    ++rows;
    for (const std::string_view name : {"schema", "table"}) take(change.find_field(name).raw_json_token());
    for (json::object column : change.find_field("columns")) {
      for (json::field field : column) take(field.value().raw_json_token());
    }
    for (json::object column : change.find_field("pk")) take(column.find_field("name").raw_json_token());
  }

  uint64_t rows = 0;
  uint64_t bytes = 0;
};

/// Reads the file in pieces that fit in the CPU cache.
void extract_file(const std::string& path, Extractor& extractor, void (Extractor::*extract)(json::object)) {
  constexpr size_t kPiece = 128 << 10;
  std::ifstream file(path);
  std::string buffer(kPiece + simdjson::SIMDJSON_PADDING, ' ');
  json::parser parser;
  for (size_t kept = 0; file;) {
    file.read(&buffer[kept], static_cast<std::streamsize>(kPiece - kept));
    const size_t size = kept + static_cast<size_t>(file.gcount());
    const size_t whole = std::string_view(buffer.data(), size).rfind('\n') + 1;
    json::document_stream changes = parser.iterate_many(buffer.data(), whole, kPiece);
    for (auto change : changes) (extractor.*extract)(change.get_object());
    kept = size - whole;
    std::memmove(buffer.data(), &buffer[whole], kept);
  }
}

}  // namespace

Figures run_simdjson(const Job& job) {
  const std::map<std::string, void (Extractor::*)(json::object)> formats{
      {"events", &Extractor::event}, {"debezium-json", &Extractor::debezium}, {"wal2json", &Extractor::wal2json}};
  Extractor extractor;
  Figures figures = job.measure([&](Seconds) {
    extract_file(job.text("path"), extractor, formats.at(job.text("format")));
    return extractor.rows;
  });
  figures["extracted_bytes"] = static_cast<double>(extractor.bytes);
  return figures;
}

}  // namespace starsink::bench
