#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

constexpr const char* kStarterPipeline = R"(# A starsink pipeline. 'starsink run --help' lists every option.

source:
  type: file                  # file | stdin | http | kafka
  format: wal2json            # events | json | csv | wal2json | debezium-json | canal-json | maxwell-json
  path: changes.ndjson        # A path or glob, relative to this file. --input overrides it.
  # follow: true              # Keep reading as the file grows and is rotated.
  # tables: public.\.*        # Load only these source tables. '.' matches a dot, and '\.*' any text.
  # table: shop.orders        # The target table for json and csv, whose rows do not name one.

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030       # The SQL address of each frontend (FE), separated by commas.
  load-url: 127.0.0.1:8030                    # The HTTP address of each frontend, separated by semicolons.
  username: root
  password: ${STARROCKS_PASSWORD:-}           # Read from this environment variable; empty if it is unset.
  sink.transaction.multi-table.enabled: true  # Commit all tables of one database together. Needs StarRocks 4.0.
  # sink.semantic: exactly-once               # Resume after a restart without duplicates. Needs StarRocks 4.0.7.
  # sink.buffer-flush.interval-ms: 1000       # The longest time that a row waits before it is sent.
  table.create.properties.replication_num: 1  # Remove this line if the cluster has three or more backends.

# Maps source tables to target tables; <> stands for the table's name. A table with no rule keeps its name.
route:
  - source-table: public.\.*
    sink-table: replica.<>
    replace-symbol: <>

# tables:
#   - name: replica.orders
#     primary-key: [id]       # The key with which starsink creates the table, if the source gives none.

pipeline:
  name: my-pipeline           # Identifies the job. starsink stores its positions under this name.
  local-time-zone: UTC        # Timestamps that have a time zone are converted to this one.
  # dead-letter: rejected.ndjson  # Write transactions with a bad row to this file, instead of stopping.
)";

}  // namespace

int init_command(const InitArguments& arguments, Console& console) {
  if (arguments.path == "-") {
    console.print(kStarterPipeline);
    return 0;
  }
  const std::string path = printable(arguments.path);
  std::FILE* file = std::fopen(arguments.path.c_str(), "wx");
  if (file == nullptr && errno == EEXIST) {
    throw Error(ErrorKind::kUsage, fmt::format("{} exists and is left as it is; give another name", path));
  }
  const bool written = file != nullptr && std::fputs(kStarterPipeline, file) >= 0;
  if (file == nullptr || std::fclose(file) != 0 || !written) {
    throw Error(ErrorKind::kIo, fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  }
  console.print(
      fmt::format("Wrote {0}. Edit it, then try:\n  starsink run {0} --sandbox\n  starsink check {0}\n", path));
  return 0;
}

}  // namespace starsink::cli
