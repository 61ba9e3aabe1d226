const starsink::Table orders = writer.table("shop", "orders");
const starsink::Table items = writer.table("shop", "items");

writer.upsert(orders, R"({"id":1,"total":9.5})");  // no tags: a source transaction of its own

writer.remove(items, R"({"id":7})", {.partition = 3});
writer.update(orders, R"({"id":1,"total":0})", {.partition = 3, .txn_end = true});
writer.flush();  // returns once all three are visible, or throws
