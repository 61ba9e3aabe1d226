#include "pipeline/pipeline.h"

namespace starsink::pipeline {

void Pipeline::finish() { sink_.close(); }

}  // namespace starsink::pipeline
