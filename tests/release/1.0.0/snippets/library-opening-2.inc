starsink::Hooks hooks;
hooks.log = [](starsink::LogLevel, std::string_view line) { std::cerr << line << '\n'; };
auto sink = starsink::Sink::open(config, hooks);
