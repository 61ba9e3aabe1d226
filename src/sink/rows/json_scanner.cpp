#include "sink/rows/json_scanner.h"

#include <simdjson.h>

#include <cstring>
#include <string>

#include "base/exact_number.h"
#include "base/plain_text.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(kJsonPadding >= simdjson::SIMDJSON_PADDING);
constexpr int kMaxNesting = 1000;
constexpr const char* kTrailingText = "more text follows the value";

std::string_view without_trailing_space(std::string_view token) {
  return token.empty() || token.back() > ' ' ? token : trim(token);
}

/// simdjson takes a skipped string that a colon follows for a key, and would skip what comes after it too.
bool is_followed_by_colon(std::string_view raw_token) { return *(raw_token.data() + raw_token.size()) == ':'; }

simdjson::error_code raw_text(ondemand::value& value, std::string_view& text) {
  text = value.raw_json_token();
  if (text.empty() || is_followed_by_colon(text)) return simdjson::TAPE_ERROR;
  if (text[0] == '{' || text[0] == '[') {
    SIMDJSON_TRY(simdjson::to_json_string(value).get(text));
    // The slice can run on into the tokens that follow.
    text = text.substr(0, text.find_last_of(text[0] == '{' ? '}' : ']') + 1);
  }
  text = without_trailing_space(text);
  return text.empty() ? simdjson::TAPE_ERROR : simdjson::SUCCESS;
}

/// The quoted key that starts just before `raw` and ends before its value.
std::string_view key_before(const char* raw, const char* value) {
  while (*--value != '"') {
  }
  return {raw - 1, static_cast<size_t>(value - raw) + 2};
}

bool is_valid_scalar(std::string_view token, std::string& scratch) {
  if (!token.starts_with('"')) return token == "null" || token == "true" || token == "false" || is_json_number(token);
  scratch.clear();
  return !contains(token, "\\") || append_unescaped(scratch, token);
}

simdjson::error_code validate_value(ondemand::value value, int depth, std::string& scratch) {
  if (depth > kMaxNesting) return simdjson::DEPTH_ERROR;
  if (is_followed_by_colon(value.raw_json_token())) return simdjson::TAPE_ERROR;
  const std::string_view token = without_trailing_space(value.raw_json_token());
  if (token.starts_with('{')) {
    for (auto field : value.get_object()) {
      SIMDJSON_TRY(field.unescaped_key().error());
      SIMDJSON_TRY(validate_value(field.value_unsafe().value(), depth + 1, scratch));
    }
  } else if (token.starts_with('[')) {
    for (auto element : value.get_array()) {
      SIMDJSON_TRY(element.error());
      SIMDJSON_TRY(validate_value(element.value_unsafe(), depth + 1, scratch));
    }
  } else if (!is_valid_scalar(token, scratch)) {
    return simdjson::TAPE_ERROR;
  }
  return simdjson::SUCCESS;
}

simdjson::error_code split_object(ondemand::document& document, std::vector<JsonField>& fields) {
  for (auto result : document.get_object()) {
    SIMDJSON_TRY(result.error());
    ondemand::field& field = result.value_unsafe();
    JsonField& out = fields.emplace_back();
    SIMDJSON_TRY(raw_text(field.value(), out.value));
    out.key = key_before(field.key().raw(), out.value.data());
  }
  return simdjson::SUCCESS;
}

simdjson::error_code split_array(ondemand::document& document, std::vector<std::string_view>& elements) {
  for (auto element : document.get_array()) {
    SIMDJSON_TRY(element.error());
    SIMDJSON_TRY(raw_text(element.value_unsafe(), elements.emplace_back()));
  }
  return simdjson::SUCCESS;
}

}  // namespace

struct JsonScanner::Parser {
  ondemand::parser parser;
  std::string copy;
  std::string scratch;

  template <typename Read>
  const char* read(std::string_view padded, const Read& read_document) {
    ondemand::document document;
    auto error = parser.iterate(padded.data(), padded.size(), padded.size() + kJsonPadding).get(document);
    if (error == simdjson::SUCCESS) error = read_document(document);
    if (error != simdjson::SUCCESS) return simdjson::error_message(error);
    return document.current_location().error() == simdjson::OUT_OF_BOUNDS ? nullptr : kTrailingText;
  }

  std::string_view pad(std::string_view text) {
    copy.reserve(text.size() + kJsonPadding);
    copy.assign(text).append(kJsonPadding, ' ');
    return {copy.data(), text.size()};
  }

  void point_back(std::string_view& view, std::string_view original) const {
    view = {original.data() + (view.data() - copy.data()), view.size()};
  }
};

JsonScanner::JsonScanner() : parser_(std::make_unique<Parser>()) {}
JsonScanner::~JsonScanner() = default;

const char* JsonScanner::split_padded(std::string_view text, std::vector<JsonField>& fields) {
  fields.clear();
  return parser_->read(text, [&](ondemand::document& document) { return split_object(document, fields); });
}

const char* JsonScanner::split(std::string_view text, std::vector<JsonField>& fields) {
  if (const char* problem = split_padded(parser_->pad(text), fields)) return problem;
  for (auto& field : fields) {
    parser_->point_back(field.key, text);
    parser_->point_back(field.value, text);
  }
  return nullptr;
}

const char* JsonScanner::split(std::string_view text, std::vector<std::string_view>& elements) {
  elements.clear();
  const auto read = [&](ondemand::document& document) { return split_array(document, elements); };
  if (const char* problem = parser_->read(parser_->pad(text), read)) return problem;
  for (auto& element : elements) parser_->point_back(element, text);
  return nullptr;
}

const char* JsonScanner::validate(std::string_view text) {
  return parser_->read(parser_->pad(text), [&](ondemand::document& document) {
    ondemand::value root;
    SIMDJSON_TRY(document.get_value().get(root));
    return validate_value(root, 0, parser_->scratch);
  });
}

bool is_json_string(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return false;
  const std::string_view inner = text.substr(1, text.size() - 2);
  if (plain_prefix(inner) == inner.size()) return true;
  for (size_t i = 0; i < inner.size(); ++i) {
    if (inner[i] == '"' || static_cast<unsigned char>(inner[i]) < 0x20) return false;
    if (inner[i] != '\\') continue;
    if (++i == inner.size()) return false;
  }
  return simdjson::validate_utf8(inner);
}

}  // namespace starsink::sink
