#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <utility>

#include "sandbox/net/protocols.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::uint32_t kFrontendCapabilities = 0x0038820C;
constexpr std::uint32_t kWithDatabase = 0x8;
constexpr std::uint32_t kWithTls = 0x800;
constexpr std::size_t kLoginHeadBytes = 32;
constexpr std::size_t kPacketHeadBytes = 4;
constexpr std::size_t kMaxPacketBytes = 0xFFFFFF;
constexpr std::size_t kScrambleBytes = 20;
constexpr std::uint8_t kProtocolVersion = 10;
constexpr std::uint8_t kUtf8 = 33;
constexpr std::uint8_t kBinaryCharset = 63;
constexpr std::string_view kNativePassword = "mysql_native_password";

enum Command : std::uint8_t { kQuit = 1, kInitDb = 2, kQuery = 3, kFieldList = 4, kPing = 14, kResetConnection = 31 };

std::string little_endian(std::uint64_t number, int bytes) {
  std::string encoded;
  for (int i = 0; i < bytes; ++i) encoded += static_cast<char>(number >> (8 * i));
  return encoded;
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    number |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return number;
}

std::string length_encoded(std::uint64_t number) {
  if (number < 251) return little_endian(number, 1);
  return number < 0x10000 ? '\xFC' + little_endian(number, 2) : '\xFE' + little_endian(number, 8);
}

std::string length_prefixed(const std::string& text) { return length_encoded(text.size()) + text; }

std::string_view take_bytes(std::string_view& rest, std::size_t count) {
  const auto taken = rest.substr(0, count);
  rest.remove_prefix(taken.size());
  return taken;
}

std::string take_terminated(std::string_view& rest) {
  const std::string text(take_bytes(rest, rest.find('\0')));
  take_bytes(rest, 1);
  return text;
}

std::string sha1_of(const std::string& bytes) {
  std::string digest(kScrambleBytes, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_sha1(), nullptr);
  return digest;
}

std::string password_proof(const std::string& password, const std::string& scramble) {
  if (password.empty()) return "";
  std::string proof = sha1_of(password);
  const std::string mask = sha1_of(scramble + sha1_of(proof));
  for (std::size_t i = 0; i < proof.size(); ++i) proof[i] = static_cast<char>(proof[i] ^ mask[i]);
  return proof;
}

std::string new_scramble() {
  unsigned char bytes[kScrambleBytes / 2] = {};
  RAND_bytes(bytes, sizeof bytes);
  return to_hex({reinterpret_cast<const char*>(bytes), sizeof bytes});
}

std::string_view sql_state(int code) {
  constexpr std::pair<int, std::string_view> kStates[] = {{1045, "28000"}, {1049, "42000"}, {1050, "42S01"},
                                                          {1051, "42S02"}, {1142, "42000"}, {5203, "42000"},
                                                          {5501, "3F000"}, {5502, "42602"}};
  for (const auto& [known, state] : kStates) {
    if (known == code) return state;
  }
  return "HY000";
}

std::string column_definition(const std::string& name, const Type& type) {
  constexpr int kUnknownDecimals = 31;
  const bool binary = type.kind == Type::Kind::kVarbinary;
  return length_prefixed("def") + std::string(3, '\0') + length_prefixed(name) + length_prefixed(name) + '\x0C' +
         little_endian(binary ? kBinaryCharset : kUtf8, 2) + little_endian(255, 4) +
         little_endian(type.mysql_code(), 1) + little_endian(0, 2) +
         little_endian(type.is_floating() ? kUnknownDecimals : type.scale, 1) + little_endian(0, 2);
}

/// Serves the MySQL text protocol on one connection, with mysql_native_password and EOF packets, as an FE does.
class MysqlProtocol : public Protocol, public std::enable_shared_from_this<MysqlProtocol> {
 public:
  MysqlProtocol(Connection& connection, Cluster& cluster, int frontend)
      : connection_(connection), cluster_(cluster), session_(std::make_shared<SqlSession>(SqlSession{frontend})) {}

  void receive(std::string& input) override {
    if (stage_ == Stage::kNew) return greet();
    while (stage_ != Stage::kBusy && input.size() >= kPacketHeadBytes) {
      const std::size_t size = from_little_endian(std::string_view(input).substr(0, 3));
      if (input.size() < kPacketHeadBytes + size) return;
      sequence_ = input[3] + 1;
      message_.append(input, kPacketHeadBytes, size);
      input.erase(0, kPacketHeadBytes + size);
      if (message_.size() > 4 * kMaxPacketBytes) return refuse(Error("The statement is too long", 1153));
      if (size < kMaxPacketBytes) on_message(std::exchange(message_, {}), input);
    }
  }

 private:
  enum class Stage : std::uint8_t { kNew, kLogin, kProof, kReady, kBusy };

  bool offers_tls() const { return !cluster_.options().tls_certificate_file.empty(); }

  void greet() {
    stage_ = Stage::kLogin;
    const std::uint32_t capabilities = kFrontendCapabilities | (offers_tls() ? kWithTls : 0);
    add_packet(little_endian(kProtocolVersion, 1) + kMysqlVersion + '\0' + little_endian(1, 4) +
               scramble_.substr(0, 8) + '\0' + little_endian(capabilities, 2) + little_endian(kUtf8, 1) +
               little_endian(0, 2) + little_endian(capabilities >> 16, 2) + little_endian(kScrambleBytes + 1, 1) +
               std::string(10, '\0') + scramble_.substr(8) + '\0' + std::string(kNativePassword) + '\0');
    flush();
  }

  void on_message(const std::string& message, std::string& input) {
    if (stage_ == Stage::kReady) return command(message);
    if (stage_ == Stage::kProof) return authenticate(message);
    if (message.size() == kLoginHeadBytes && offers_tls() && !std::exchange(encrypted_, true)) {
      return connection_.start_tls(std::exchange(input, {}));
    }
    login(message);
  }

  void login(std::string_view rest) {
    const auto capabilities = from_little_endian(take_bytes(rest, kLoginHeadBytes).substr(0, 4));
    username_ = take_terminated(rest);
    const auto proof = take_bytes(rest, from_little_endian(take_bytes(rest, 1)));
    if ((capabilities & kWithDatabase) != 0) database_ = take_terminated(rest);
    if (const std::string plugin = take_terminated(rest); plugin.empty() || plugin == kNativePassword)
      return authenticate(proof);
    stage_ = Stage::kProof;
    add_packet('\xFE' + std::string(kNativePassword) + '\0' + scramble_ + '\0');
    flush();
  }

  void authenticate(std::string_view proof) {
    const Options& options = cluster_.options();
    if (username_ != options.username || proof != password_proof(options.password, scramble_)) {
      return refuse(Error(
          fmt::format("Access denied for user '{}' (using password: {})", username_, proof.empty() ? "NO" : "YES"),
          1045));
    }
    try {
      if (!database_.empty()) cluster_.use(*session_, database_);
    } catch (const Error& error) {
      return refuse(error);
    }
    reply(ResultSet{});
  }

  void refuse(const Error& error) {
    reply(error);
    stage_ = Stage::kBusy;
    connection_.finish();
  }

  void command(const std::string& message) {
    switch (message[0]) {
      case kQuery:
        return execute(message.substr(1));
      case kInitDb:
        return execute("USE `" + message.substr(1) + "`");
      case kQuit:
        return connection_.drop();
      case kFieldList:
        add_end_of_rows();
        return flush();
      case kPing:
      case kResetConnection:
        return reply(ResultSet{});
      default:
        return reply(Error("The sandbox takes only plain statements, not prepared ones", 1295));
    }
  }

  void execute(std::string sql) {
    stage_ = Stage::kBusy;
    cluster_.execute(session_, std::move(sql), [weak = weak_from_this()](const std::optional<SqlReply>& answer) {
      const auto self = weak.lock();
      if (self) answer ? self->reply(*answer) : self->connection_.drop();
    });
  }

  void reply(const SqlReply& answer) {
    if (const auto* error = std::get_if<Error>(&answer)) {
      add_packet('\xFF' + little_endian(error->code(), 2) + '#' + std::string(sql_state(error->code())) +
                 error->what());
    } else {
      add_result(std::get<ResultSet>(answer));
    }
    flush();
    if (std::exchange(stage_, Stage::kReady) == Stage::kBusy) connection_.wake();
  }

  void add_result(const ResultSet& result) {
    if (result.columns.empty()) return add_packet(std::string(7, '\0'));
    add_packet(length_encoded(result.columns.size()));
    for (std::size_t i = 0; i < result.columns.size(); ++i) {
      add_packet(column_definition(result.columns[i], result.types.empty() ? Type{} : result.types[i]));
    }
    add_end_of_rows();
    for (const auto& row : result.rows) {
      std::string packet;
      for (const auto& value : row) packet += value ? length_prefixed(*value) : "\xFB";
      add_packet(packet);
    }
    add_end_of_rows();
  }

  void add_end_of_rows() { add_packet('\xFE' + std::string(4, '\0')); }

  void add_packet(std::string_view payload) {
    for (std::size_t size = kMaxPacketBytes; size == kMaxPacketBytes;) {
      size = std::min(payload.size(), kMaxPacketBytes);
      output_ += little_endian(size, 3) + little_endian(sequence_++, 1);
      output_ += take_bytes(payload, size);
    }
  }

  void flush() { connection_.send(std::exchange(output_, {})); }

  Connection& connection_;
  Cluster& cluster_;
  std::shared_ptr<SqlSession> session_;
  Stage stage_ = Stage::kNew;
  std::string scramble_ = new_scramble();
  std::string username_;
  std::string database_;
  std::string message_;
  std::string output_;
  std::uint8_t sequence_ = 0;
  bool encrypted_ = false;
};

}  // namespace

std::shared_ptr<Protocol> make_mysql_protocol(Connection& connection, Cluster& cluster, int frontend) {
  return std::make_shared<MysqlProtocol>(connection, cluster, frontend);
}

}  // namespace starsink::sandbox
