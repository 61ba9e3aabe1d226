#include "sink/protocol/load_permit.h"

#include "base/assertion.h"

namespace starsink::sink {

Task<> LoadPermit::acquire(transport::Io& io, std::vector<SharedTable*> tables) {
  STARSINK_ASSERT(held_.empty());
  // Take all tables or none, so that two subtasks and their DDL cannot deadlock.
  while (held_.size() < tables.size()) {
    if (tables[held_.size()]->try_start_load()) {
      held_.push_back(tables[held_.size()]);
    } else {
      release();
      co_await transport::sleep(io, kGatePause);
    }
  }
}

void LoadPermit::release() {
  for (SharedTable* table : held_) table->end_load();
  held_.clear();
}

}  // namespace starsink::sink
