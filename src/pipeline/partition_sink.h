#pragma once

#include <memory>

#include "change/change_sink.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// The change sink at the end of the pipeline. It holds the state of one partition's open transaction, and writes the
/// changes to the subtask's Writer through a Dispatcher.
std::unique_ptr<ChangeSink> open_partition_sink(Subtask& subtask, ChangeSinkOptions options);

}  // namespace starsink::pipeline
