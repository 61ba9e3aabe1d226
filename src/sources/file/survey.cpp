#include "sources/file/survey.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/exceptions.h"
#include "base/text.h"
#include "config/router.h"
#include "sources/file/inputs.h"
#include "sources/passing_tables.h"
#include "sources/record_stream.h"

namespace starsink::sources::file {
namespace {

class Surveyor final : public TableScanner {
 public:
  Surveyor(const config::Settings& settings, Survey& survey)
      : settings_(settings), router_(settings), survey_(survey) {}

  void read(const Input& input, InputFile& file, uint64_t max_records) {
    if (file.holds_dead_letters()) return;
    formats::DecoderOptions options = formats::decoder_options(settings_);
    options.need_positions = is_exactly_once(settings_);
    if (options.table.empty()) options.table = table_named_by(input, settings_);
    const auto decoder = formats::make_decoder(options);
    traits_ = decoder->traits();
    const auto visit = [&](const formats::Record& record) {
      return decode(*decoder, record, file.label()) && ++survey_.records < max_records;
    };
    RecordReader reader(file, formats::framer_options(settings_));
    if (reader.read(visit) && !settings_.source.follow) reader.finish(visit);
  }

 private:
  bool decode(formats::Decoder& decoder, const formats::Record& record, const std::string& label) {
    try {
      decoder.decode(record, *this);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadData && !settings_.pipeline.dead_letter.empty()) return true;
      // Finding a CSV header can take the target's columns, so only a run can judge CSV.
      if (formats::format_of(settings_).has_header) return false;
      survey_.bad_records.emplace_back(error.kind(),
                                       fmt::format("{}:{}: {}", printable(label), record.line, error.what()));
      if (!is_bad_row(error)) return false;
      decoder.skip_bad_record(record.text, *this);
    }
    return true;
  }

  void on_table(const SourceTable& table) override {
    if (survey_.source_tables.contains(table.full_id()) || survey_.left_out.contains(table.full_id())) return;
    if (is_passing_table(table, traits_, settings_)) return;
    const auto targets = router_.targets(TableName{table.database, table.name}, table.catalog);
    (targets.empty() ? survey_.left_out : survey_.source_tables).insert(table.full_id());
    for (const auto& target : targets) {
      if (std::ranges::find(survey_.targets, target) == survey_.targets.end()) survey_.targets.push_back(target);
    }
  }

  const config::Settings& settings_;
  const config::Router router_;
  Survey& survey_;
  ChangeTraits traits_;  ///< Of the file being read.
};

}  // namespace

Survey survey_files(const config::Settings& settings, uint64_t max_records) {
  Survey survey;
  try {
    Waiter waiter;
    Surveyor surveyor(settings, survey);
    for (const auto& input : list_inputs(settings)) {
      std::shared_ptr<InputFile> file;
      if (!input.is_pipe()) passes(survey.problems, [&] { file = InputFile::open(input.path, waiter); });
      // A followed file that is missing may have rotated copies, which a run reads.
      const bool is_awaited = input.missing() && settings.source.follow;
      if (file || is_awaited) survey.paths.push_back(input.path);
      survey.has_left_inputs |= !file && !is_awaited;
      if (file && survey.records < max_records)
        passes(survey.bad_records, [&] { surveyor.read(input, *file, max_records); });
    }
  } catch (const Error& error) {
    survey.problems.push_back(error);
  }
  return survey;
}

}  // namespace starsink::sources::file
