#include "pipeline/mapping/other_spellings.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "base/text.h"
#include "pipeline/schema/origin.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMostSpellings = 8;

/// Whether a value that the field spells in its own way may look different in `other`.
bool may_differ(const EncodingPlan::Field& field, const KeySpelling& other, Value value) {
  return other != field.spelling && (other.kind == KeySpelling::Kind::kPadded ||
                                     field.spelling.kind != KeySpelling::Kind::kNumber || field.is_number(value));
}

}  // namespace

std::vector<std::vector<KeySpelling>> note_spellings(const TableMapping& mapping, const EncodingPlan& plan) {
  Target& target = *mapping.target;
  const bool can_delete =
      target.schema().model == TableModel::kPrimaryKey && target.sink_settings.merge_condition.empty();
  if (!can_delete || mapping.traits.from_dead_letters) return {};
  std::vector<KeySpelling> own;
  std::vector<KeySpelling> first;
  for (size_t column = 0; column < plan.key_size; ++column) {
    const EncodingPlan::Field* field = plan.field_for(column);
    if (field == nullptr) return {};
    own.push_back(field->spelling);
    first.push_back(KeySpelling::from_comment(target.schema().columns[column].comment));
    // Whoever else filled the table is taken to have kept the source's padding.
    if (first.back() == KeySpelling{} && !origin_of(mapping).created && own.back().kind == KeySpelling::Kind::kPadded)
      first.back() = own.back();
  }
  auto& known = target.keys.spellings;
  const bool has_written = !known.empty();
  if (!has_written) known.push_back(std::move(first));
  if (std::ranges::count(known, own) == 0 && known.size() < kMostSpellings) {
    known.push_back(own);
    if (has_written) mapping.subtask.writer.flush();  // So that a query finds the rows in the earlier spelling.
  }
  auto others = known;
  std::erase(others, own);
  return others;
}

std::vector<PackedRow> other_keys(const EncodingPlan& plan, const Image& image) {
  std::vector<PackedRow> keys;
  const auto key_fields = std::span(plan.fields).first(plan.key_size);
  const auto is_missing = [&](const EncodingPlan::Field& field) { return is_blank(image.values[field.source]); };
  for (const std::vector<KeySpelling>& spellings : plan.other_spellings) {
    const auto differs = [&](const EncodingPlan::Field& field) {
      return may_differ(field, spellings[field.column], image.values[field.source]);
    };
    if (std::ranges::none_of(key_fields, differs) || std::ranges::any_of(key_fields, is_missing)) continue;
    PackedRow own;
    PackedRow other;
    std::string buffer;
    for (const EncodingPlan::Field& field : key_fields) {
      const Value value = image.values[field.source];
      own.add(field.column, field.encode(value, buffer));
      KeySpelling spelling = spellings[field.column];
      // PostgreSQL pads a varchar that becomes a char, so the old value had no spaces at its end.
      if (spelling == KeySpelling{} && field.spelling.kind == KeySpelling::Kind::kPadded)
        spelling.kind = KeySpelling::Kind::kPadded;
      other.add(field.column, differs(field) ? spelling.spell(field.encoder.encode(value, buffer))
                                             : std::string(field.encode(value, buffer)));
    }
    if (other.bytes != own.bytes) keys.push_back(std::move(other));
  }
  return keys;
}

void check_padding(const EncodingPlan& plan, const Image& image) {
  TargetKeys& keys = plan.target->keys;
  if (keys.widths.size() < plan.key_size) keys.widths.resize(plan.key_size);
  for (const size_t column : plan.key.untyped_integers) {
    const Value value = image.values[plan.field_for(column)->source];
    if (value.kind() != Value::Kind::kJson || !value.view().starts_with('"')) continue;
    const std::string_view text = trim(value.view().substr(1, value.view().size() - 2));
    const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
    KeyWidths widths = keys.widths[column];
    widths.shortest = std::min(widths.shortest, text.size());
    if (digits.size() > 1 && digits[0] == '0' && is_digit(digits[1])) {
      widths.longest_padded = std::max(widths.longest_padded, text.size());
      keys.is_padded = true;
    }
    if (widths.shortest < widths.longest_padded) {
      throw Error(
          ErrorKind::kBadData,
          fmt::format("key column '{0}' has numbers with leading zeros and shorter ones, so keys such as 007 and "
                      "7 would replace each other. If they are different keys, create the table with '{0}' as "
                      "a VARCHAR; if not, give it as `signed` in the table's `source-types`",
                      printable(plan.target->schema().columns[column].name)));
    }
    keys.widths[column] = widths;
  }
}

}  // namespace starsink::pipeline
