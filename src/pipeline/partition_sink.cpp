#include "pipeline/partition_sink.h"

#include <utility>

#include "base/assertion.h"
#include "pipeline/mapping/dispatcher.h"
#include "pipeline/state/dead_letter.h"

namespace starsink::pipeline {
namespace {

class PartitionSink final : public ChangeSink {
 public:
  PartitionSink(Subtask& subtask, ChangeSinkOptions options)
      : subtask_(subtask),
        writer_(subtask.writer()),
        options_(std::move(options)),
        partition_(writer_.partition(options_.partition)),
        dead_letters_(options_.bad_rows == BadRows::kAsConfigured &&
                      !subtask.job().settings().pipeline.dead_letter.empty()),
        dispatcher_(subtask, options_.traits, on_bad_row()) {
    if (options_.bad_rows == BadRows::kRefuse) return;
    subtask.job().set_rules(options_.partition, {options_.describe, dead_letters_ ? Verdict::kSkip : Verdict::kStop});
  }

  ~PartitionSink() override {
    try {
      abort();
    } catch (const Error&) {
      // The subtask has failed, so the rows are gone anyway. Closing the sink reports the failure.
    }
  }

  void begin() override { STARSINK_ASSERT(!has_changes_); }

  void write(const Change& change, ChangeTags tags) override {
    STARSINK_DEBUG_ASSERT(!change.after || change.after.values.size() == change.after.shape->columns.size());
    STARSINK_DEBUG_ASSERT(!change.before || change.before.values.size() == change.before.shape->columns.size());
    if (change.tentative && !dispatcher_.can_delete(change.shape())) return;
    if (!accept(dispatcher_.routed(change.shape()).targets, tags)) return dispatcher_.observe(change);
    dispatcher_.write(change, row_tags(tags.place));
  }

  bool try_upsert(const Shape& shape, std::string_view json, uint64_t place) override {
    if (!dispatcher_.try_upsert(shape, json, row_tags(place))) return false;
    return has_changes_ = true;
  }

  void truncate(const SourceTable& table, ChangeTags tags) override {
    if (accept(dispatcher_.targets(table), tags)) dispatcher_.truncate(table, row_tags(tags.place));
  }

  void alter(const Ddl& ddl, ChangeTags tags) override {
    if (!accept(dispatcher_.targets(ddl.table), tags)) return dispatcher_.observe(ddl);
    dispatcher_.alter(ddl);
  }

  void reject(const std::string& reason, std::optional<std::string_view> input, uint64_t place) override {
    has_changes_ = true;
    writer_.reject(reason, input ? unparsed_line(*input) : "", row_tags(place));
  }

  void commit(std::optional<Position> position, Completion done, bool lone_record) override {
    if (!has_changes_ && !position && !done) return;
    // The writer would take a transaction at a lower position for a repeat, and skip its rows.
    STARSINK_ASSERT(!position || !last_offset_ || position->offset > *last_offset_);
    const auto offset = position ? position->offset : last_offset_;
    if (lone_record) {
      writer_.end_record(partition_, std::move(position), std::move(done));
    } else {
      writer_.end_transaction(partition_, std::move(position), std::move(done));
    }
    last_offset_ = offset;
    has_changes_ = false;
  }

  void abort() override {
    if (std::exchange(has_changes_, false)) writer_.abort_transaction(partition_);
  }

  [[nodiscard]] bool has_changes() const override { return has_changes_; }

  void set_aside(const std::string& reason, std::string_view input) override {
    STARSINK_ASSERT(dead_letters_);
    const std::string line = unparsed_line(input);
    const auto rows = [&](const auto& visit) { visit(RejectedRow{.kind = RejectedRow::Kind::kUnread, .text = line}); };
    subtask_.job().judge({options_.partition, reason, rows});
  }

  bool has_target(const Shape& shape) override { return !dispatcher_.routed(shape).targets.empty(); }

  std::vector<std::string> look_up_target(const SourceTable& table) override {
    std::vector<std::string> names;
    const std::vector<TableName> targets = dispatcher_.targets(table);
    if (targets.empty()) return names;
    if (const auto target = subtask_.target(targets.front()); target->table) {
      for (const Column& column : target->schema().columns) {
        if (!column.generated) names.push_back(column.name);
      }
    }
    return names;
  }

 private:
  [[nodiscard]] Tags row_tags(uint64_t place) const { return {.partition = partition_, .place = place}; }

  Dispatcher::OnBadRow on_bad_row() {
    if (!dead_letters_) return nullptr;
    return [this](const std::string& reason, const std::string& line, uint64_t place) {
      writer_.reject(options_.describe(place) + ": " + reason, line, row_tags(place));
    };
  }

  /// Returns whether a change for these targets is to be written. If so, it becomes part of the open transaction.
  bool accept(const std::vector<TableName>& targets, ChangeTags tags) {
    if (targets.empty()) return false;
    if (!tags.already_stored) return has_changes_ = true;
    subtask_.skipped_changes.add(1);
    return false;
  }

  Subtask& subtask_;
  Writer& writer_;
  const ChangeSinkOptions options_;
  const Partition partition_;
  const bool dead_letters_;
  Dispatcher dispatcher_;
  bool has_changes_ = false;
  std::optional<uint64_t> last_offset_;
};

}  // namespace

std::unique_ptr<ChangeSink> open_partition_sink(Subtask& subtask, ChangeSinkOptions options) {
  return std::make_unique<PartitionSink>(subtask, std::move(options));
}

}  // namespace starsink::pipeline
