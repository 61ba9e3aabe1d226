// Writes an order and its item so that both become visible together.
//
//   first_program PIPELINE

#include <starsink/starsink.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw starsink::Error(starsink::ErrorKind::kUsage, "usage: first_program PIPELINE");

  auto sink = starsink::Sink::open(starsink::Config::load(argv[1]));  // checks the server
  auto& writer = sink.writer(0);                                      // one thread per subtask
  const auto orders = writer.table("shop", "orders");
  const auto items = writer.table("shop", "items");
  writer.upsert(orders, R"({"id":1,"total":9.5})", {.partition = 3});
  writer.upsert(items, R"({"id":7,"order_id":1})", {.partition = 3, .txn_end = true});
  sink.close();  // returns once both are visible
  return 0;
} catch (const starsink::Error& error) {
  std::cerr << error.what() << '\n';
  return error.exit_code();
}
