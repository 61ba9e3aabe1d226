const starsink::Table orders = writer.table("shop", "orders");
writer.alter(orders, starsink::AddColumn{{.name = "note", .type = starsink::ColumnType::parse("VARCHAR(200)")}});
writer.upsert(orders, R"({"id":3,"note":"gift"})");
