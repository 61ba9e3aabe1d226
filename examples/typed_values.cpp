// Writes a row from C++ values. The library does the quoting, escaping and formatting, so the program builds no JSON.
//
//   typed_values PIPELINE

#include <starsink/starsink.h>

#include <chrono>
#include <iostream>
#include <string_view>
#include <vector>

int main(int argc, char** argv) try {
  using namespace std::literals;
  using starsink::Value;
  if (argc != 2) throw starsink::Error(starsink::ErrorKind::kUsage, "usage: typed_values PIPELINE");

  auto sink = starsink::Sink::open(starsink::Config::load(argv[1]));
  starsink::Writer& writer = sink.writer(0);
  const starsink::Table reviews = writer.table("shop", "reviews");

  // A cell names its column by index. A program that writes many rows looks the indexes up once.
  const auto column = [&](std::string_view name) {
    const auto index = reviews.schema().find(name);
    if (!index) throw starsink::Error(starsink::ErrorKind::kConfig, "shop.reviews lacks the column "s.append(name));
    return *index;
  };

  // A Value only views its text, so the text must stay alive until upsert returns.
  const std::vector<starsink::Cell> row = {
      {column("id"), Value::integer(1)},
      {column("body"), Value::text("The box said \"fragile\".\nIt was not.")},
      {column("photo"), Value::bytes("\x89PNG\r\n\0"sv)},
      {column("price"), Value::decimal("19.90")},
      {column("rating"), Value::real(4.5)},
      {column("verified"), Value::boolean(true)},
      {column("bought_on"), Value::date(2024y / 6 / 28)},
      // A wall-clock time is stored as it is. An instant is stored in pipeline.local-time-zone.
      {column("delivered_at"), Value::datetime(std::chrono::local_days(2024y / 7 / 1) + 9h + 15min)},
      {column("posted_at"), Value::instant(std::chrono::sys_days(2024y / 7 / 1) + 18h + 30min)},
      {column("reply"), Value::null()},
  };
  writer.upsert(reviews, row);
  sink.close();
  return 0;
} catch (const starsink::Error& error) {
  std::cerr << error.what() << '\n';
  return error.exit_code();
}
