#pragma once

#include <memory>

#include "change/change_sink.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Opens the change sink at the end of the pipeline. It routes one partition's changes to their target tables, creates
/// and alters those tables as the changes require, and writes the rows to the subtask's Writer.
std::unique_ptr<ChangeSink> open_partition_sink(Subtask& subtask, ChangeSinkOptions options);

}  // namespace starsink::pipeline
