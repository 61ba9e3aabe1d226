#include "config/document.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <map>
#include <optional>
#include <sstream>

#include "base/json_cursor.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

constexpr int kMaxDepth = 16;
constexpr size_t kMaxNodes = 200'000;
constexpr size_t kMaxExpandedBytes = size_t{16} << 20;

[[noreturn]] void refuse_size(const std::string& path, int line, const std::string& reason) {
  throw Error(ErrorKind::kConfig,
              fmt::format("{}:{}: too deep or too large for a pipeline file: {}", path, line, reason));
}

[[noreturn]] void refuse_depth(const std::string& path, int line) {
  refuse_size(path, line, fmt::format("it nests more than {} levels; write dotted keys, such as csv.quote", kMaxDepth));
}

[[noreturn]] void refuse_count(const std::string& path, int line, std::string_view what) {
  refuse_size(path, line,
              fmt::format("it has more than {}; name many tables with one pattern, or split the job", what));
}

[[noreturn]] void refuse_nodes(const std::string& path, int line) {
  refuse_count(path, line, fmt::format("{} values, counting each use of an alias", kMaxNodes));
}

/// yaml-cpp may read all of a list in brackets into memory before it reports the first item.
void refuse_long_lists(std::string_view text, const std::string& path) {
  size_t signs = 0;
  int line = 1;
  for (const char c : text) {
    if (c == '\n') ++line;
    if ((c == ',' || c == '[' || c == '{') && ++signs > kMaxNodes)
      refuse_count(path, line, fmt::format("{} commas and opening brackets", kMaxNodes));
  }
}

/// Removes what editors leave and yaml-cpp does not expect: carriage returns, repeated byte order marks and a final
/// Ctrl-Z. Text with zero bytes is not UTF-8, so it goes to yaml-cpp unchanged.
std::string without_editor_marks(std::string_view content) {
  if (content.find('\0') != std::string_view::npos) return std::string(content);
  while (content.starts_with("\uFEFF")) content.remove_prefix(3);
  if (content.ends_with('\x1A')) content.remove_suffix(1);
  std::string text;
  for (size_t i = 0; i < content.size(); ++i) {
    if (!content.substr(i).starts_with("\r\n")) text += content[i] == '\r' ? '\n' : content[i];
  }
  return text + '\n';
}

/// yaml-cpp takes a zero byte in UTF-8 for a backslash or for part of a comment, and so would misread a damaged file.
/// YAML makes a file UTF-16 or UTF-32 only if its first two bytes are a byte order mark or include a zero.
void refuse_zero_byte_in_utf8(std::string_view content, const std::string& path) {
  const size_t zero = content.find('\0');
  if (zero == std::string_view::npos || zero < 2 || content.starts_with("\xFF\xFE") ||
      content.starts_with("\xFE\xFF")) {
    return;
  }
  throw Error(ErrorKind::kConfig, fmt::format("{}:{}: this is not a text file, as it has a zero byte; save it as UTF-8",
                                              path, std::ranges::count(content.substr(0, zero), '\n') + 1));
}

std::string_view line_at(std::string_view text, int index) {
  for (; index > 0 && contains(text, "\n"); --index) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

/// Suggests a remedy for a syntax error. It never quotes the line, which may hold a password.
std::string_view yaml_advice(const YAML::Exception& error, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return "the file is not UTF-8 text; save it as UTF-8 and try again";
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

/// Finds what YAML::Load drops silently: later documents, the spelling of null, and a quote that is never closed. It
/// also refuses a document that is too large, before YAML::Load builds a tree of it.
class DocumentScan : public YAML::EventHandler {
 public:
  std::optional<int> second_document_line;
  std::map<int, std::string> null_words;       ///< Each unquoted null, Null or NULL, by its offset.
  std::map<int, YAML::anchor_t> empty_values;  ///< The anchor, if any, of each empty value, by its offset.
  std::exception_ptr syntax_error;             ///< Its message may quote the altered copy.

  DocumentScan(std::string text, const std::string& path) : path_(path) {
    // yaml-cpp reports null, Null and NULL as "no value", but `csv.null: NULL` means the word. The word cannot be read
    // at its offset, because offsets count the text after yaml-cpp has converted it to UTF-8. So this parses a copy
    // with t for n and P for N, in which the three are ordinary words at the same offsets. These two letters are chosen
    // because the escapes \n and \N then become \t and \P, which are valid too.
    std::ranges::replace(text, 'n', 't');
    std::ranges::replace(text, 'N', 'P');
    // yaml-cpp reports an unclosed quote only if no line break ends the text, so the copy ends in spaces instead.
    const size_t tail = text.find_last_not_of(std::string_view("\r\n\t \0", 5)) + 1;
    std::replace_if(text.begin() + tail, text.end(), [](char c) { return c == '\r' || c == '\n'; }, ' ');
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    try {
      // The loop needs a bound, because yaml-cpp finds documents without end at a stray comma.
      while (documents_ <= kMaxDepth && parser.HandleNextDocument(*this)) ++documents_;
    } catch (const YAML::Exception&) {
      syntax_error = std::current_exception();
    }
  }

 private:
  enum class Next { kItem, kKey, kValue };

  void note_node(const YAML::Mark& mark) {
    if (open_.empty()) return;
    Next& next = open_.back();
    if (next != Next::kKey && ++values_ > kMaxNodes) refuse_nodes(path_, mark.line + 1);
    if (next != Next::kItem) next = next == Next::kKey ? Next::kValue : Next::kKey;
  }

  void note_content(const YAML::Mark& mark) {
    note_node(mark);
    if (documents_ > 0 && !second_document_line) second_document_line = mark.line + 1;
  }

  void open(const YAML::Mark& mark, Next first) {
    note_content(mark);
    open_.push_back(first);
    // A list and a mapping in it count as one level.
    if (open_.size() > 2 * (kMaxDepth + 1)) refuse_depth(path_, mark.line + 1);
  }

  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string& value) override {
    note_content(mark);
    if (value == "tull") null_words[mark.pos] = "null";
    if (value == "Pull" || value == "PULL") null_words[mark.pos] = 'N' + value.substr(1);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    open(mark, Next::kItem);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    open(mark, Next::kKey);
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    note_node(mark);
    empty_values.emplace(mark.pos, anchor);
  }
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t) override { note_node(mark); }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapEnd() override { open_.pop_back(); }

  const std::string& path_;
  std::vector<Next> open_;  ///< What each open list or mapping has next.
  size_t values_ = 0;
  int documents_ = 0;
};

/// yaml-cpp passes invalid UTF-8 through, and replaces invalid UTF-16 by U+FFFD.
bool is_misdecoded(std::string_view text) { return !is_utf8(text) || contains(text, "\uFFFD"); }

/// Turns a YAML tree into a list of dotted keys.
class Flattener {
 public:
  Flattener(const DocumentScan& scan, const std::string& path) : scan_(scan), path_(path) {}

  void add_mapping(const YAML::Node& mapping, const std::string& prefix, int depth, std::vector<YamlKey>& entries) {
    for (const auto& pair : mapping) {
      const int line = pair.first.Mark().line + 1;
      YamlKey entry{.key = prefix + as_written(pair.first), .line = line};
      if (is_misdecoded(entry.key)) entry.problem = "the key is not UTF-8; save the file as UTF-8";
      count_node(depth, line);
      count_bytes(entry.key, line);
      if (pair.second.IsMap() && pair.second.size() > 0) {
        add_mapping(pair.second, entry.key + '.', depth + 1, entries);
        continue;
      }
      if (pair.second.IsSequence()) {
        add_list(pair.second, depth, entry);
      } else {
        add_item(pair.second, entry);
      }
      entries.push_back(std::move(entry));
    }
  }

 private:
  /// Bounds the work, because aliases can expand a small file without limit.
  void count_node(int depth, int line) {
    if (depth > kMaxDepth) refuse_depth(path_, line);
    if (++nodes_ > kMaxNodes) refuse_nodes(path_, line);
  }

  void count_bytes(std::string_view text, int line) {
    bytes_ += text.size();
    if (bytes_ > kMaxExpandedBytes)
      refuse_count(path_, line, fmt::format("{} MiB of text, counting each use of an alias", kMaxExpandedBytes >> 20));
  }

  void add_list(const YAML::Node& list, int depth, YamlKey& entry) {
    entry.is_list = true;
    for (const auto& item : list) {
      count_node(depth, entry.line);
      if (item.IsMap()) {
        add_mapping(item, "", depth + 1, entry.mappings.emplace_back());
      } else {
        add_item(item, entry);
      }
    }
  }

  void add_item(const YAML::Node& node, YamlKey& entry) {
    const auto empty = scan_.empty_values.find(node.Mark().pos);
    const bool is_empty = node.IsNull() && empty != scan_.empty_values.end();
    const std::string& value = entry.items.emplace_back(is_empty ? "" : as_written(node));
    count_bytes(value, entry.line);
    const bool tagged = node.Tag().size() > 1 && !node.Tag().starts_with("tag:yaml.org");
    if (node.IsSequence()) {
      entry.problem = "takes no list inside a list";
    } else if (tagged || (is_empty && empty->second != YAML::NullAnchor)) {
      entry.problem = "YAML drops a word that starts with ! or &; put the value in single quotes";
    } else if (is_misdecoded(value)) {
      entry.problem = "the value is not UTF-8; save the file as UTF-8, and put backslashes in single quotes";
    } else if (node.Tag() == "?" && value.find_first_of("\r\x1A") != std::string::npos) {
      // "?" is the tag of an unquoted value. `without_editor_marks` removes these two only from UTF-8.
      entry.problem = "the value holds a carriage return or a Ctrl-Z; save the file as UTF-8";
    }
  }

  [[nodiscard]] std::string as_written(const YAML::Node& node) const {
    if (!node.IsNull()) return node.Scalar();
    const auto word = scan_.null_words.find(node.Mark().pos);
    return word == scan_.null_words.end() ? "" : word->second;
  }

  const DocumentScan& scan_;
  const std::string& path_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

bool is_variable_name(std::string_view name) {
  const auto allowed = [](char c) { return is_digit(c) || c == '_' || is_letter(c); };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, allowed);
}

/// Evaluates the text between `${` and `}`. Returns nothing if that text does not name a variable.
std::optional<std::string> variable_value(std::string_view reference, std::string_view pattern) {
  const size_t fallback = reference.find(":-");
  const std::string name(reference.substr(0, fallback));
  if (!is_variable_name(name) || contains(pattern, "(?<" + name + ">")) return std::nullopt;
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
  refuse_zero_byte_in_utf8(content, path);
  const std::string text = without_editor_marks(content);
  refuse_long_lists(text, path);
  std::vector<YamlKey> entries;
  try {
    const DocumentScan scan(text, path);
    const YAML::Node root = YAML::Load(text);
    if (scan.syntax_error) std::rethrow_exception(scan.syntax_error);
    if (const auto line = scan.second_document_line) {
      throw Error(ErrorKind::kConfig, fmt::format("{}:{}: a second YAML document starts here; remove the '---' above "
                                                  "it, and start every block in the same column",
                                                  path, *line));
    }
    if (!root.IsMap()) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{}:1: this is not a pipeline file, which is UTF-8 text with 'source:' and 'sink:' "
                              "blocks; `starsink init` writes one",
                              path));
    }
    Flattener(scan, path).add_mapping(root, "", 0, entries);
  } catch (const YAML::Exception& error) {
    throw Error(ErrorKind::kConfig, fmt::format("{}:{}: not valid YAML ({}); {}", path, error.mark.line + 1,
                                                printable(error.msg), yaml_advice(error, text)));
  }
  return entries;
}

std::string substitute_variables(std::string_view text, std::string_view pattern) {
  std::string out;
  while (!text.empty()) {
    size_t taken = 1;
    const size_t close = text.starts_with("${") ? text.find('}') : std::string_view::npos;
    if (text.starts_with("$${")) {
      out += "${";
      taken = 3;
    } else if (const auto value = close == std::string_view::npos
                                      ? std::nullopt
                                      : variable_value(text.substr(2, close - 2), pattern)) {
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
