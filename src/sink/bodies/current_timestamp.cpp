#include "sink/bodies/current_timestamp.h"

#include <fmt/format.h>

#include "base/text.h"
#include "sink/rows/load_options.h"
#include "starrocks/ddl.h"
#include "starrocks/time_zone.h"

namespace starsink::sink {

Task<std::string> current_timestamp_for(Session& session, const Column& column) {
  // The FE fills a plain default, in the cluster's zone. One with a precision is a function that a BE evaluates, in the
  // zone of the `timezone` header, which only a single-table load passes on.
  const std::optional<int> precision = starrocks::timestamp_precision(column);
  std::string name = load_time_zone_header(session.context.config);
  if (!precision || session.context.config.multi_table) {
    const transport::SqlReply reply = co_await session.read("SELECT @@global.time_zone");
    name = reply.rows.empty() ? "" : reply.rows[0].at(0).value_or("");
  }
  const auto zone = starrocks::server_time_zone(name);
  if (!zone) {
    throw Error(ErrorKind::kConfig,
                fmt::format("column {} defaults to the time in zone '{}', which this machine does not know; install "
                            "tzdata, or give the column a value in every row",
                            printable(column.name), printable(name)));
  }
  co_return cctz::format(fmt::format("%Y-%m-%d %H:%M:%E{}S", precision.value_or(0)), session.io.wall_time(), *zone);
}

}  // namespace starsink::sink
