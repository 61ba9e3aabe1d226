starsink::Config config;
config.jdbc_url = "jdbc:mysql://fe1:9030";
config.load_urls = {"fe1:8030", "fe2:8030"};
config.username = "etl";
config.password_callback = [] { return std::string("from your secret store"); };
config.multi_table = true;
config.set("sink.buffer-flush.interval-ms", "200");  // any sink option, by its name in the file

