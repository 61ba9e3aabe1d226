#include "config/document.h"

#include <fmt/format.h>
#include <iconv.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

constexpr int kMaxDepth = 16;
constexpr size_t kMaxNodes = 200'000;

std::optional<std::string> to_utf8(std::string text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string out(text.size() * 2, '\0');
  char* from = text.data();
  char* to = out.data();
  size_t from_left = text.size();
  size_t to_left = out.size();
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left > 0) return std::nullopt;
  out.resize(out.size() - to_left);
  return out;
}

/// By the byte order mark, or else by the zero bytes of a first character that is ASCII.
const char* wide_encoding(std::string_view content) {
  if (content.size() < 4) return nullptr;
  const auto zero = [&](size_t i) { return content[i] == '\0'; };
  if (zero(0) && zero(1)) return "UTF-32BE";
  if (zero(2) && zero(3)) return "UTF-32LE";
  if (zero(0) || content.starts_with("\xFE\xFF")) return "UTF-16BE";
  if (zero(1) || content.starts_with("\xFF\xFE")) return "UTF-16LE";
  return nullptr;
}

std::string plain_text(std::string_view content, const std::string& path) {
  const char* encoding = wide_encoding(content);
  const auto decoded = encoding != nullptr ? to_utf8(std::string(content), encoding) : std::string(content);
  if (!decoded || decoded->find('\0') != std::string::npos) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: this is not a text file; save it as UTF-8", path));
  }
  std::string_view rest = *decoded;
  while (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  if (rest.ends_with('\x1A')) rest.remove_suffix(1);
  std::string text;
  for (size_t i = 0; i < rest.size(); ++i) {
    if (!rest.substr(i).starts_with("\r\n")) text += rest[i] == '\r' ? '\n' : rest[i];
  }
  return text + '\n';
}

std::string_view line_at(std::string_view text, int index) {
  for (; index > 0 && contains(text, "\n"); --index) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

/// The line itself is never quoted, since it may hold a password.
std::string_view yaml_advice(const YAML::Exception& error, std::string_view text) {
  const std::string_view line = line_at(text, error.mark.line);
  if (contains(line.substr(0, line.find_first_not_of(" \t")), "\t")) return "indent with spaces, not tabs";
  if (contains(text, "\xC2\xA0")) return "the file has no-break spaces, as copied from a web page; type plain ones";
  if (line.starts_with("```")) return "remove the Markdown fences";
  if (contains(error.msg, "escape")) return "put a value with backslashes in single quotes, not double ones";
  if (contains(error.msg, "anchor") || contains(error.msg, "alias") || contains(error.msg, "unknown token")) {
    return "put a value that starts with a sign such as * & @ or % in single quotes";
  }
  if (contains(error.msg, "flow") || contains(error.msg, "EOF")) {
    return "close each [, { and quote on or above this line, and quote a ${VARIABLE} inside brackets";
  }
  return "check this line and the one above: keys of one block must be indented alike, a colon needs a space after it, "
         "and a value that holds ': ' needs quotes";
}

/// Notes where a document's content starts.
class ContentFinder : public YAML::EventHandler {
 public:
  std::optional<int> line;

 private:
  void found(const YAML::Mark& mark) { line = line.value_or(mark.line + 1); }

  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override {
    found(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    found(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    found(mark);
  }
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}
};

/// YAML::Load would drop later documents silently, and YAML::LoadAll never returns on a stray comma.
std::optional<int> later_document_line(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ContentFinder first;
  ContentFinder later;
  parser.HandleNextDocument(first);
  for (int i = 0; i < kMaxDepth && parser.HandleNextDocument(later);) ++i;
  return later.line;
}

class Flattener {
 public:
  Flattener(std::string_view text, const std::string& path) : text_(text), path_(path) {}

  void add_mapping(const YAML::Node& mapping, const std::string& prefix, int depth, std::vector<YamlKey>& entries) {
    for (const auto& pair : mapping) {
      const int line = pair.first.Mark().line + 1;
      YamlKey entry{.key = prefix + as_written(pair.first, line), .line = line};
      count_node(depth, line);
      if (pair.second.IsMap() && pair.second.size() > 0) {
        add_mapping(pair.second, entry.key + '.', depth + 1, entries);
        continue;
      }
      if (pair.second.IsSequence()) {
        add_list(pair.second, depth, entry);
      } else {
        add_item(pair.second, line, entry);
      }
      entries.push_back(std::move(entry));
    }
  }

 private:
  /// Aliases can make a small file endless.
  void count_node(int depth, int line) {
    if (depth <= kMaxDepth && ++nodes_ <= kMaxNodes) return;
    throw Error(ErrorKind::kConfig, fmt::format("{}:{}: too deep or too large for a pipeline file", path_, line));
  }

  void add_list(const YAML::Node& list, int depth, YamlKey& entry) {
    entry.is_list = true;
    for (const auto& item : list) {
      count_node(depth, entry.line);
      if (item.IsMap()) {
        add_mapping(item, "", depth + 1, entry.mappings.emplace_back());
      } else {
        add_item(item, item.Mark().line + 1, entry);
      }
    }
  }

  void add_item(const YAML::Node& node, int line, YamlKey& entry) const {
    entry.items.push_back(as_written(node, line));
    const bool tagged = node.Tag().size() > 1 && !node.Tag().starts_with("tag:yaml.org");
    if (node.IsSequence()) {
      entry.flaw = "takes no list inside a list";
    } else if (tagged || (node.IsNull() && source_of(node, line).starts_with('&'))) {
      entry.flaw = "YAML drops a word that starts with ! or &; put the value in single quotes";
    } else if (!to_utf8(entry.items.back(), "UTF-8")) {
      entry.flaw = "the value is not UTF-8; save the file as UTF-8";
    }
  }

  /// The file from where `node` starts, if that is on `line`.
  [[nodiscard]] std::string_view source_of(const YAML::Node& node, int line) const {
    if (node.Mark().line + 1 != line) return "";
    return text_.substr(std::min<size_t>(node.Mark().pos, text_.size()));
  }

  /// Values are text, so `null` stays a word.
  [[nodiscard]] std::string as_written(const YAML::Node& node, int line) const {
    if (!node.IsNull()) return node.Scalar();
    const std::string_view word = source_of(node, line).substr(0, 4);
    return equals_ignoring_case(word, "null") ? std::string(word) : "";
  }

  std::string_view text_;
  const std::string& path_;
  size_t nodes_ = 0;
};

bool is_variable_name(std::string_view name) {
  const auto allowed = [](char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z'); };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(to_lower(name), allowed);
}

/// The value of what stands between `${` and `}`; nothing if that is no variable.
std::optional<std::string> variable_value(std::string_view reference) {
  const size_t fallback = reference.find(":-");
  const std::string name(reference.substr(0, fallback));
  if (!is_variable_name(name)) return std::nullopt;
  const char* value = std::getenv(name.c_str());
  if (fallback != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(reference.substr(fallback + 2));
  }
  if (value != nullptr) return value;
  throw Error(ErrorKind::kConfig,
              fmt::format("the environment variable {0} is not set; export it, or write ${{{0}:-default}}", name));
}

}  // namespace

std::vector<YamlKey> parse_document(std::string_view content, const std::string& path) {
  const std::string text = plain_text(content, path);
  std::vector<YamlKey> entries;
  try {
    if (const auto line = later_document_line(text)) {
      throw Error(ErrorKind::kConfig, fmt::format("{}:{}: a second YAML document starts here; remove the '---' above "
                                                  "it, and start every block in the same column",
                                                  path, *line));
    }
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap()) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{}:1: this is not a pipeline file, which has 'source:' and 'sink:' blocks; `starsink "
                              "init` writes one",
                              path));
    }
    Flattener(text, path).add_mapping(root, "", 0, entries);
  } catch (const YAML::Exception& error) {
    throw Error(ErrorKind::kConfig, fmt::format("{}:{}: not valid YAML ({}); {}", path, error.mark.line + 1,
                                                printable(error.msg), yaml_advice(error, text)));
  }
  return entries;
}

std::string substitute_variables(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    size_t taken = 1;
    const size_t close = text.starts_with("${") ? text.find('}') : std::string_view::npos;
    if (text.starts_with("$${")) {
      out += "${";
      taken = 3;
    } else if (const auto value =
                   close == std::string_view::npos ? std::nullopt : variable_value(text.substr(2, close - 2))) {
      out += *value;
      taken = close + 1;
    } else {
      out += text.front();
    }
    text.remove_prefix(taken);
  }
  return out;
}

}  // namespace starsink::config
