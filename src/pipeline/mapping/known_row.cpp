#include "pipeline/mapping/known_row.h"

#include <algorithm>
#include <cstring>

#include "base/date_time.h"
#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"

namespace starsink::pipeline {
namespace {

struct PackedCell {
  uint32_t column = 0;
  uint32_t size = 0;
};

}  // namespace

PackedRow::PackedRow(Cells cells) { append(bytes, cells); }

size_t PackedRow::size_of(Cells cells) {
  size_t size = 0;
  for (const Cell& cell : cells) size += sizeof(PackedCell) + cell.value.view().size();
  return size;
}

void PackedRow::append(std::string& out, Cells cells) {
  const size_t start = out.size();
  out.resize(start + size_of(cells));
  char* at = out.data() + start;
  for (const Cell& cell : cells) {
    const std::string_view json = cell.value.view();
    const PackedCell header{static_cast<uint32_t>(cell.column), static_cast<uint32_t>(json.size())};
    std::memcpy(at, &header, sizeof header);
    at = std::copy(json.begin(), json.end(), at + sizeof header);
  }
}

void PackedRow::add(size_t column, std::string_view json) {
  const PackedCell header{static_cast<uint32_t>(column), static_cast<uint32_t>(json.size())};
  bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(json);
}

std::vector<Cell> PackedRow::cells() const {
  std::vector<Cell> result;
  for (std::string_view rest = bytes; !rest.empty();) {
    PackedCell header;
    std::memcpy(&header, rest.data(), sizeof header);
    result.push_back({header.column, rest.substr(sizeof header, header.size)});
    rest.remove_prefix(sizeof header + header.size);
  }
  std::ranges::sort(result, {}, &Cell::column);
  return result;
}

void PackedRow::complete_from(const PackedRow& older) {
  PackedRow added;
  const std::vector<Cell> own = cells();
  for (const Cell& cell : older.cells()) {
    if (value_in(own, cell.column).empty()) added.add(cell.column, cell.value.view());
  }
  bytes += added.bytes;
}

std::string_view value_in(Cells cells, size_t column) {
  const auto found = std::ranges::lower_bound(cells, column, {}, &Cell::column);
  return found != cells.end() && found->column == column ? found->value.view() : std::string_view();
}

void append_comparable(std::string& out, const ColumnType& type, std::string_view json) {
  const std::string_view bare = is_string(json) ? json.substr(1, json.size() - 2) : json;
  if (json == "null") {
    out += '\xff';  // No UTF-8 text has this byte.
  } else if (type.array_depth > 0 || type.kind == TypeKind::kJson || type.kind == TypeKind::kOther) {
    out += json;
  } else if (is_numeric(type.kind)) {
    const bool is_plain = !bare.starts_with('0') && std::ranges::all_of(bare, is_digit);
    const auto number = is_plain ? std::nullopt : parse_loose_number(bare);
    if (!number) {
      out += bare;
    } else {
      out += number->significant_digits().empty() ? "0" : number->text();
    }
  } else if (type.kind == TypeKind::kBoolean) {
    out += bare == "true" || bare == "1" ? '1' : '0';
  } else if (is_temporal(type.kind)) {
    const auto fields = DateTimeFields::parse(bare);
    const auto time = fields ? fields->local_time() : std::nullopt;
    out += time ? std::to_string(time->time_since_epoch().count()) : std::string(bare);
  } else if (type.kind == TypeKind::kVarbinary) {
    out += to_lower(bare);
  } else if (!is_string(json) || !append_unescaped(out, json)) {
    out += json;
  }
}

bool same_value(const ColumnType& type, std::string_view a, std::string_view b) {
  if (a == b) return true;
  std::string first;
  std::string second;
  append_comparable(first, type, a);
  append_comparable(second, type, b);
  return first == second;
}

bool reads_back_exactly(const ColumnType& type) {
  return type.array_depth == 0 && !is_floating(type.kind) && type.kind != TypeKind::kJson &&
         type.kind != TypeKind::kOther;
}

bool agrees(const TableSchema& schema, const PackedRow& row, Cells values) {
  const std::vector<Cell> own = row.cells();
  return std::ranges::all_of(values, [&](const Cell& cell) {
    const ColumnType& type = schema.columns[cell.column].type;
    const std::string_view value = value_in(own, cell.column);
    return !is_set(value) || !reads_back_exactly(type) || same_value(type, value, cell.value.view());
  });
}

bool looks_like_filler(std::string_view json) {
  // In a zone west of UTC, the first instant of 1970 is on the day before.
  return json == "null" || json == "false" || json.find_first_not_of("\"0.:-{}[]") == std::string_view::npos ||
         json.starts_with("\"1970-01-01") || json.starts_with("\"1969-12-31 ");
}

}  // namespace starsink::pipeline
