#include "pipeline/harness.h"

#include <fmt/format.h>

#include <future>

#include "base/text.h"
#include "config/loader.h"
#include "sources/file/file_stream.h"
#include "support/wait.h"

namespace starsink::pipeline {
namespace {

std::string yaml_block(const std::string& name, const std::map<std::string, std::string>& options) {
  std::string block = name + ":\n";
  for (const auto& [key, value] : options) block += fmt::format("  {}: {}\n", key, value);
  return block;
}

/// Each input is like a pipe, unless it is given a `partition` to keep its position in.
void write_inputs(sources::file::FileStream& stream, const formats::FramerOptions& framing,
                  const std::vector<std::string>& inputs, const std::string& partition) {
  sources::file::Waiter waiter;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const auto file = std::make_shared<sources::file::FileProgress>();
    file->label = fmt::format("in{}", index + 1);
    file->partition = partition.empty() || index == 0 ? partition : partition + file->label;
    file->verify = [](sources::file::InputFile& /*file*/, const Position& /*stored*/) {};
    file->file = sources::file::InputFile::open("/dev/null", waiter);
    stream.begin_file(file);
    formats::Framer framer(framing);
    framer.feed(inputs[index]);
    framer.finish();
    while (const auto record = framer.next()) {
      file->advance(*record);
      stream.write(*record, *file);
    }
  }
  stream.finish();
}

std::string wal_columns(const wal::Columns& columns) {
  std::vector<std::string> objects;
  for (const std::string& column : columns) {
    const size_t colon = column.find(':');
    const size_t equals = column.find('=');
    objects.push_back(fmt::format(R"({{"name":"{}","type":"{}","value":{}}})", column.substr(0, colon),
                                  column.substr(colon + 1, equals - colon - 1), column.substr(equals + 1)));
  }
  return '[' + join(objects, ",") + ']';
}

std::string wal_change(char action, const std::string& table, const wal::Columns& row, const wal::Columns& identity) {
  std::string line = fmt::format(R"({{"action":"{}","schema":"public","table":"{}")", action, table);
  if (!row.empty()) line += R"(,"columns":)" + wal_columns(row);
  if (!identity.empty()) line += R"(,"identity":)" + wal_columns(identity);
  if (action == 'T') return line + "}\n";
  const std::string& key = (row.empty() ? identity : row).front();
  return line + fmt::format(R"(,"pk":[{{"name":"{}","type":"integer"}}]}})", key.substr(0, key.find(':'))) + '\n';
}

}  // namespace

std::string PipelineTest::with_database(std::string text) const {
  for (size_t at = 0; (at = text.find("$DB", at)) != std::string::npos;) text.replace(at, 3, server.database());
  return text;
}

std::unique_ptr<Pipeline> PipelineTest::open() {
  Options quoted;
  std::string lists;
  for (const auto& [key, value] : sink) {
    if (value.starts_with('[')) {
      lists += fmt::format("  {}: {}\n", key, value);
    } else {
      quoted[key] = with_database(value);
    }
  }
  const std::string file = yaml_block("source", source) + server.sink_yaml(quoted) + lists +
                           yaml_block("pipeline", pipeline) + "route: " + routes + "\ntables: " + tables + '\n';
  config::Settings settings = config::load_settings(directory.write("pipeline.yaml", with_database(file)));
  settings.sink.dry_run = dry_run;
  ddl.clear();
  Hooks hooks;
  hooks.log = [this](LogLevel, std::string_view line) {
    const std::lock_guard lock(mutex_);
    log_.emplace_back(line);
  };
  hooks.on_ddl = [this](std::string_view sql) {
    const std::lock_guard lock(mutex_);
    if (!contains(sql, "`starsink_")) ddl.emplace_back(sql);
  };
  return std::make_unique<Pipeline>(std::move(settings), std::move(hooks));
}

Outcome PipelineTest::run(const std::vector<std::string>& inputs) {
  try {
    return feed(*open(), inputs);
  } catch (const Error& error) {
    return {error.exit_code(), error.what()};
  }
}

Outcome PipelineTest::replay(const std::string& path) {
  const std::string content = test::read_file(path);
  EXPECT_TRUE(formats::is_dead_letter_file(content));
  return feed(*open(), {content}, path);
}

Outcome PipelineTest::feed(Pipeline& running, const std::vector<std::string>& inputs, const std::string& letters_path) {
  Outcome outcome;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (outcome.exit_code == 0) outcome = {error.exit_code(), error.what()};
    }
  };
  sources::file::Bookmarks bookmarks(running);
  sources::file::FileStreamOptions options{.bookmarks = &bookmarks};
  options.resume = [&](size_t subtask, const std::string& partition, const ResumeOptions& how) {
    return running.writer(subtask).resume({partition}, how).front();
  };
  const bool exactly_once = running.settings().sink.semantic == Semantic::kExactlyOnce;
  const auto* positions = formats::format_of(running.settings()).log_positions;
  const sources::file::LogStream log{.partition = positions != nullptr ? std::string(positions->partition) : ""};
  if (exactly_once && positions != nullptr && letters_path.empty()) options.log = &log;
  formats::FramerOptions framing = formats::framer_options(running.settings());
  if (!letters_path.empty()) {
    options.dead_letter_path = letters_path;
    framing.csv = false;
  }
  std::vector<std::string> resolved;
  for (const std::string& input : inputs) resolved.push_back(with_database(input));

  attempt([&] {
    sources::file::FileStream stream(running, options);
    write_inputs(stream, framing, resolved, !exactly_once ? "" : (letters_path.empty() ? "input" : "letters"));
  });
  attempt([&] { running.finish(); });
  outcome.counters = running.counters();
  outcome.stats = running.stats();
  return outcome;
}

void PipelineTest::crash_when_held(const std::vector<std::string>& inputs) {
  const auto running = open();
  auto outcome = std::async(std::launch::async, [&] { return feed(*running, inputs); });
  EXPECT_TRUE(test::wait_until([&] { return server.sandbox().stats().held_requests > 0; }));
  running->cancel();
  server.sandbox().release();
  ASSERT_THAT(outcome.get(), Not(Succeeds()));
}

std::vector<std::string> PipelineTest::columns(const std::string& table) {
  std::vector<std::string> names;
  for (const auto& row :
       rows(fmt::format("SELECT COLUMN_NAME FROM information_schema.columns WHERE TABLE_SCHEMA = '{}' "
                        "AND TABLE_NAME = '{}' ORDER BY ORDINAL_POSITION",
                        server.database(), table))) {
    names.push_back(row.at(0));
  }
  return names;
}

std::string PipelineTest::type_of(const std::string& table, const std::string& column) {
  return server.value(
      fmt::format("SELECT COLUMN_TYPE FROM information_schema.columns WHERE TABLE_SCHEMA = '{}' AND "
                  "TABLE_NAME = '{}' AND COLUMN_NAME = '{}'",
                  server.database(), table, column));
}

std::vector<std::string> PipelineTest::logged(const std::string& part) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> found;
  for (const std::string& line : log_) {
    if (contains(line, part)) found.push_back(line);
  }
  return found;
}

std::string wal::insert(const std::string& table, const Columns& row) { return wal_change('I', table, row, {}); }

std::string wal::update(const std::string& table, const Columns& row, const Columns& identity) {
  return wal_change('U', table, row, identity.empty() ? Columns{row.front()} : identity);
}

std::string wal::remove(const std::string& table, const Columns& identity) {
  return wal_change('D', table, {}, identity);
}

std::string wal::truncate(const std::string& table) { return wal_change('T', table, {}, {}); }

std::string wal::begin(int lsn) { return fmt::format(R"({{"action":"B","xid":{0},"lsn":"0/{0}00"}})", lsn) + '\n'; }

std::string wal::transaction(int lsn, const std::string& changes) {
  return begin(lsn) + changes + fmt::format(R"({{"action":"C","xid":{0},"lsn":"0/{0}00"}})", lsn) + '\n';
}

std::string canal::insert(const std::string& table, const std::string& row, const std::string& types) {
  return fmt::format(R"({{"database":"shop","table":"{}","type":"INSERT","isDdl":false,"pkNames":["id"],)"
                     R"("data":[{{{}}}],"mysqlType":{{{}}}}})",
                     table, row, types) +
         '\n';
}

std::string canal::ddl(const std::string& table, const std::string& type, const std::string& sql) {
  return fmt::format(R"({{"database":"shop","table":"{}","type":"{}","isDdl":true,"data":null,"sql":{}}})", table, type,
                     json_string(sql)) +
         '\n';
}

std::string lines(const std::vector<std::string>& each) { return join(each, "\n") + '\n'; }

}  // namespace starsink::pipeline
