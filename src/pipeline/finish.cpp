// The end of a run, at which dead letters that the run has undone are fed back again.

#include <fmt/format.h>

#include "formats/format.h"
#include "pipeline/mapping/snapshot_check.h"
#include "pipeline/pipeline.h"

namespace starsink::pipeline {
namespace {

class RedoOutput final : public formats::DecoderOutput {
 public:
  explicit RedoOutput(ChangeSink& sink) : sink_(sink) {}

  uint64_t place = 0;

 private:
  void on_change(const Change& change) override { sink_.write(change, {.place = place}); }
  void on_truncate(const SourceTable& table) override { sink_.truncate(table, {.place = place}); }
  void on_ddl(const Ddl& /*ddl*/) override {}

  ChangeSink& sink_;
};

void feed_again(sources::SourceContext& context, LetterKeeper& letters, const std::vector<UndoneLetter>& undone) {
  const auto decoder = formats::make_decoder(formats::for_dead_letters(formats::decoder_options(context.settings())));
  ChangeSinkOptions options{.partition = std::string(LetterKeeper::kRedoPartition),
                            .traits = decoder->traits(),
                            .bad_rows = BadRows::kStop,
                            .describe = [](uint64_t /*place*/) { return "a mended row"; }};
  options.traits.from_dead_letters = true;
  const auto sink = context.open(std::move(options));
  RedoOutput output(*sink);
  for (const UndoneLetter& each : undone) {
    const FedLetter letter = letters.own_letter(each.letter);
    sink->begin_letter({.id = each.letter, .time = each.time});
    for (int64_t next = 0; letter.index != nullptr;) {
      std::vector<std::string> lines;
      letters.use_index(letter, [&](LetterIndex& index) { lines = index.mended_lines(each.letter, each.table, next); });
      if (lines.empty()) break;
      for (const std::string& line : lines) decoder->decode({.text = line, .line = ++output.place}, output);
    }
    sink->commit({}, {}, /*autocommit=*/false);
  }
  context.writer(0).flush();
}

/// Throws kBadData if a letter needs the user, who then has to feed it back.
void redo_letters(sources::SourceContext& context, LetterKeeper& letters) {
  if (context.settings().sink.dry_run || !letters.has_mended()) return;
  for (size_t subtask = 0; subtask < context.parallelism(); ++subtask) context.writer(subtask).flush();
  if (context.writer(0).parked_count() > 0) return;  // The index keeps them for the run that catches up.
  const std::vector<UndoneLetter> undone = letters.undone();
  if (undone.empty()) return;
  try {
    feed_again(context, letters, undone);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData) throw;
    letters.close_undone(undone);
    throw Error(ErrorKind::kBadData,
                fmt::format("this run has read the input of dead letters again that had been fed back, and cannot put "
                            "their mended rows back itself. Feed those letters back again. The cause: {}",
                            error.what()));
  }
  letters.close_undone(undone);
  context.log(LogLevel::kInfo,
              "the dead letters that had been fed back came again, and their mended rows are restored");
}

}  // namespace

void Pipeline::note_end_of_input() {
  // A parked table has not seen its whole input.
  if (writer(0).parked_count() == 0) demand_snapshots(subtasks_.front());
}

void Pipeline::finish() {
  try {
    redo_letters(*this, job_.letters());
  } catch (const Error&) {
    sink_.close();
    throw;
  }
  sink_.close();
}

}  // namespace starsink::pipeline
