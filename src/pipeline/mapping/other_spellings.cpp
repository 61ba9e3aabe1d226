#include "pipeline/mapping/other_spellings.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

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

}  // namespace starsink::pipeline
