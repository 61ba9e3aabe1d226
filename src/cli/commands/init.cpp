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
  path: changes.ndjson        # A path or glob, relative to this file. --input replaces it.
  # follow: true              # Keep reading as the file grows and is rotated.
  # tables: public.\.*        # The source tables to take. '.' is a dot, and '\.*' is any text.
  # table: shop.orders        # For json and csv: the one target.

sink:
  type: starrocks
  jdbc-url: jdbc:mysql://127.0.0.1:9030       # The FEs' SQL ports, separated by commas.
  load-url: 127.0.0.1:8030                    # Their HTTP ports, separated by semicolons.
  username: root
  password: ${STARROCKS_PASSWORD:-}           # From the environment; empty if unset.
  sink.transaction.multi-table.enabled: true  # All tables commit together. Needs StarRocks 4.0, and one database.
  # sink.semantic: exactly-once               # A restart resumes, and doubles no row. Needs StarRocks 4.0.7.
  # sink.buffer-flush.interval-ms: 1000       # The longest that a row waits.
  table.create.properties.replication_num: 1  # For one BE. Remove it on a cluster of three or more.

# Which table each source table goes to. Without a rule, it keeps its name.
route:
  - source-table: public.\.*
    sink-table: replica.<>
    replace-symbol: <>

# tables:
#   - name: replica.orders
#     primary-key: [id]       # For creating the table, where the source names no key.

pipeline:
  name: my-pipeline           # The job's identity across restarts.
  local-time-zone: UTC        # The zone that instants are converted to.
  # dead-letter: rejected.ndjson  # Set bad transactions aside here, instead of stopping.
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
