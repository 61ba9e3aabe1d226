#pragma once

#include <vector>

#include "change/change.h"
#include "formats/debezium/message.h"

namespace starsink::formats {

/// The steps of a schema change message. Only MySQL's and MariaDB's have any; other sources' changes show in their
/// rows.
std::vector<Ddl> debezium_ddl_steps(const DebeziumMessage& message);

}  // namespace starsink::formats
