#include "sandbox/sql/engine.h"

#include "sandbox/deviations.h"
#include "sandbox/text.h"
#include "sandbox/time_zone.h"

namespace starsink::sandbox {
namespace {

/// Returns MySQL's error number for one of StarRocks' own. The sandbox uses MySQL's numbers for releases before 4.0.
int older_error_code(int code) { return code == 5501 ? 1049 : code == 5502 ? 1051 : code == 5203 ? 1142 : code; }

/// The server sends NULL for a BITMAP or HLL value.
std::optional<std::string> printed_for_client(const Value& value, const Type& type) {
  const auto text = type.is_set() ? std::nullopt : printed(value);
  return text && type.is_nested() ? printed_nested(*text, type) : text;
}

}  // namespace

void expect_statement_end(Tokens& tokens) {
  if (!tokens.at_statement_end()) tokens.fail();
}

ResultSet run_select(const Sqlite& sqlite, const Select& query) {
  ResultSet result;
  for (const auto& item : query.items) {
    result.columns.push_back(item.name);
    result.types.push_back(item.type);
  }
  for (const auto& values : sqlite.run(query.sql)) {
    auto& row = result.rows.emplace_back();
    for (const auto& value : values) row.push_back(printed_for_client(value, result.types.at(row.size())));
  }
  return result;
}

SqlEngine::SqlEngine(SharedState& shared) : shared_(shared), stale_copies_(shared.options.followers + 1) {
  shared_.store.before_change = [this] { keep_stale_copies(); };
}

ResultSet SqlEngine::execute(SqlSession& session, std::string_view sql) try {
  Tokens tokens(sql, shared_.options.case_insensitive_names);
  ResultSet result;
  while (!tokens.at_end()) {
    if (tokens.accept(";")) continue;
    result = statement(session, tokens);
    expect_statement_end(tokens);
  }
  return result;
} catch (const Error& error) {
  throw Error(error.what(), shared_.release == Release::k3 ? older_error_code(error.code()) : error.code());
}

void SqlEngine::use(SqlSession& session, const std::string& database) {
  std::string name = shared_.options.case_insensitive_names ? to_lower(database) : database;
  if (name != Store::kInformationSchema) shared_.store.tables(name);
  session.database = std::move(name);
}

void SqlEngine::enlist(const std::shared_ptr<SqlSession>& session) {
  if (session->id != 0) return;
  session->id = ++last_session_id_;
  session->started = current_timestamp(shared_.options.time_zone);
  std::erase_if(sessions_, [](const auto& known) { return known.expired(); });
  sessions_.push_back(session);
}

ResultSet SqlEngine::statement(SqlSession& session, Tokens& tokens) {
  if (tokens.is("SELECT")) return select(session, tokens);
  if (tokens.accept("SHOW")) return show(session, tokens);
  if (tokens.accept("DESCRIBE") || tokens.accept("DESC")) return describe(session, tokens);
  if (tokens.accept("USE")) {
    use(session, tokens.name());
    return {};
  }
  if (tokens.accept("SET")) {
    while (!tokens.at_statement_end()) tokens.take();
    return {};
  }
  if (tokens.accept("INSERT INTO")) {
    insert(session, tokens);
  } else if (tokens.accept("DELETE FROM")) {
    delete_from(session, tokens);
  } else if (!tokens.accept("SYNC")) {
    run_ddl(session, tokens);
  }
  // A follower forwards these statements to the leader, and catches up with it before answering.
  stale_copies_.at(session.frontend) = nullptr;
  return {};
}

void SqlEngine::keep_stale_copies() {
  std::shared_ptr<Store> copy;
  for (std::size_t i = 1; i < stale_copies_.size(); ++i) {
    if (!shared_.options.followers_lag) {
      stale_copies_[i] = nullptr;
    } else if (!stale_copies_[i]) {
      if (!copy) copy = std::make_shared<Store>(shared_.store);
      stale_copies_[i] = copy;
    }
  }
}

Store& SqlEngine::store_for(const SqlSession& session) {
  const auto& copy = stale_copies_.at(session.frontend);
  return copy && shared_.options.followers_lag ? *copy : shared_.store;
}

NameContext SqlEngine::names(const SqlSession& session, Store& store) const {
  const Options& options = shared_.options;
  NameContext context{session.database,
                      [this, &session, &store](const TableName& name) { return readable(session, store, name); },
                      {{"current_version", options.version},
                       {"version", kMysqlVersion},
                       {"connection_id", std::to_string(session.id)},
                       {"database", session.database},
                       {"user", options.username},
                       {"current_user", options.username}},
                      options.time_zone};
  for (const auto& [name, value] : system_variables()) context.constants["@@" + name] = value;
  return context;
}

ResultSet SqlEngine::select(const SqlSession& session, Tokens& tokens) {
  Store& store = store_for(session);
  const Select query = Translator(tokens, names(session, store)).select();
  expect_statement_end(tokens);
  ResultSet result = run_select(store.sqlite(), query);
  const auto limit = shared_.options.sql_select_limit;
  const bool exempt = session.privileged || (query.has_limit && !deviates(shared_.options, "explicit-limit-ignored"));
  if (limit && !exempt && result.rows.size() > *limit) result.rows.resize(*limit);
  return result;
}

void SqlEngine::insert(const SqlSession& session, Tokens& tokens) {
  const TablePtr table = shared_.store.table(TableName::read(tokens, session.database));
  std::vector<std::string> columns;
  for (const auto& column : table->columns) {
    if (column.generated_as.empty()) columns.push_back(column.name);
  }
  if (tokens.is("(")) columns = tokens.parenthesized_names();
  Translator translator(tokens, names(session, shared_.store));
  std::vector<Values> rows;
  if (tokens.accept("VALUES")) {
    tokens.list([&] {
      std::vector<std::string> values;
      tokens.parenthesized_list([&] { values.push_back(translator.expression().sql); });
      rows.push_back(shared_.store.sqlite().run("SELECT " + join(values, ",")).at(0));
    });
  } else {
    rows = shared_.store.sqlite().run(translator.select().sql);
  }
  expect_statement_end(tokens);

  RowBuilder builder(shared_.store, table, {{"columns", name_list(columns)}, {"strict_mode", "true"}},
                     RowFormat::kInsert);
  for (const auto& row : rows) {
    if (row.size() != columns.size()) throw Error("Column count doesn't match value count");
    std::vector<std::string> texts(row.size());
    std::vector<Field> fields;
    for (std::size_t i = 0; i < row.size(); ++i) {
      texts[i] = printed(row[i]).value_or("");
      fields.push_back({is_null(row[i]) ? Field::Kind::kNull : Field::Kind::kText, texts[i]});
    }
    if (const auto reason = builder.add(fields)) throw Error("Insert has filtered data in strict mode: " + *reason);
  }
  shared_.store.write({&builder.batch()});
}

void SqlEngine::delete_from(const SqlSession& session, Tokens& tokens) {
  const TablePtr table = shared_.store.table(TableName::read(tokens, session.database));
  if (!tokens.accept("WHERE")) throw Error("Where clause is not set");
  Translator translator(tokens, names(session, shared_.store),
                        Translator::columns_of(*table, table->stored_name() + "."));
  const std::string condition = translator.expression().sql;
  expect_statement_end(tokens);
  shared_.store.delete_rows(*table, condition);
}

}  // namespace starsink::sandbox
