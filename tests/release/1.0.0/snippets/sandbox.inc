starsink::sandbox::Sandbox server({.version = "4.1.6"});
server.query("CREATE DATABASE shop; CREATE TABLE shop.orders (id BIGINT, total DECIMAL(10,2)) PRIMARY KEY (id)");
server.inject("commit:lose-reply");
// ... write to server.load_url() and server.jdbc_url() ...
auto total = server.query("SELECT SUM(total) FROM shop.orders").rows[0][0];
