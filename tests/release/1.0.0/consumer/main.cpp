// Writes two tables through the library into the sandbox, and fails unless both rows arrive.

#include <starsink/sandbox.h>
#include <starsink/starsink.h>

#include <iostream>

namespace {

/// The catch works only if the library exports the exception's type.
bool refuses_unknown_option() {
  try {
    starsink::Config().set("sink.no-such-option", "1");
    return false;
  } catch (const starsink::Error& error) {
    return error.kind() == starsink::ErrorKind::kConfig;
  }
}

}  // namespace

int main() {
  starsink::sandbox::Sandbox server;
  server.query(
      "CREATE DATABASE shop;"
      "CREATE TABLE shop.orders (id INT NOT NULL, total INT) PRIMARY KEY (id) DISTRIBUTED BY HASH (id);"
      "CREATE TABLE shop.items (id INT NOT NULL, order_id INT) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)");

  starsink::Config config;
  config.set("jdbc-url", server.jdbc_url()).set("load-url", server.load_url()).set("username", "root");
  config.set("sink.transaction.multi-table.enabled", "true");
  auto sink = starsink::Sink::open(config);
  auto& writer = sink.writer(0);
  writer.upsert(writer.table("shop", "orders"), R"({"id":1,"total":95})");
  writer.upsert(writer.table("shop", "items"), R"({"id":7,"order_id":1})");
  sink.close();

  const auto total = server.query("SELECT total FROM shop.orders").rows.at(0).at(0);
  const auto order = server.query("SELECT order_id FROM shop.items").rows.at(0).at(0);
  const bool works = total == "95" && order == "1" && refuses_unknown_option();
  std::cout << (works ? "The consumer works.\n" : "The consumer got wrong results.\n");
  return works ? 0 : 1;
}
