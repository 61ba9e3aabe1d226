#include "formats/preview.h"

#include "change/change_sink.h"
#include "formats/format.h"

namespace starsink::formats {
namespace {

class PreviewOutput final : public DecoderOutput {
 public:
  PreviewOutput(const RecordScan& scan, const RecordPreview::TargetColumns& columns, const Preview::Visit& visit)
      : scan_(scan), columns_(columns), visit_(visit) {}

 private:
  void on_change(const Change& change) override { visit_(change); }
  void on_truncate(const SourceTable& /*table*/) override {}
  void on_ddl(const Ddl& /*ddl*/) override {}
  std::vector<std::string> target_columns(const SourceTable& table) override { return columns_(table); }
  void look_ahead(const RecordVisit& visit) override { scan_(visit); }

  const RecordScan& scan_;
  const RecordPreview::TargetColumns& columns_;
  const Preview::Visit& visit_;
};

}  // namespace

void RecordPreview::show(const Visit& visit) {
  if (inputs_) {
    inputs_([&](const RecordScan& scan, const std::string& table) { show_input(scan, table, visit); });
  } else if (current_ && !std::exchange(shown_, true)) {
    show_input(current_, {}, visit);
  }
}

void RecordPreview::show_input(const RecordScan& scan, const std::string& table, const Visit& visit) const {
  DecoderOptions options = options_;
  if (!table.empty()) options.table = table;
  const auto decoder = make_decoder(options);
  PreviewOutput output(scan, target_columns_, visit);
  scan([&](const Record& record) {
    try {
      decoder->decode(record, output);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadData && error.kind() != ErrorKind::kConfig) throw;
      return is_bad_row(error);
    }
  });
}

RecordScan scan_of(std::string_view bytes, const FramerOptions& framing) {
  return [bytes, framing](const RecordVisit& visit) {
    Framer framer(framing);
    framer.feed(bytes);
    framer.finish();
    try {
      while (const auto record = framer.next()) {
        if (!visit(*record)) return;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadData) throw;
    }
  };
}

}  // namespace starsink::formats
