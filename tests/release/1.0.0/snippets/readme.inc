auto sink = starsink::Sink::open(starsink::Config::load("pipeline.yaml"));
auto& writer = sink.writer(0);
auto orders = writer.table("bank", "orders"), items = writer.table("bank", "items");
writer.upsert(orders, R"({"id":1,"total":9.5})", {.partition = 3});
writer.upsert(items, R"({"id":7,"order_id":1})", {.partition = 3, .txn_end = true});
sink.close();  // returns once both are visible, or throws
