const std::optional<starsink::Position> stored = writer.claim("shard-1");
const starsink::Partition shard = writer.partition("shard-1");
const uint64_t next = stored ? stored->offset + 1 : 1;

writer.upsert(writer.table("shop", "orders"), R"({"id":2})", {.partition = shard});
writer.end_transaction(shard, starsink::Position{next, "any note"}, [](const starsink::Error* error) {
  if (error == nullptr) std::cerr << "committed\n";
});
writer.release("shard-1");
