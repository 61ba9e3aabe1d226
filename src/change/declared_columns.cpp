#include "change/declared_columns.h"

#include <utility>

#include "base/text.h"

namespace starsink {
namespace {

constexpr size_t kMaxDeclaredBytes = size_t{64} << 20;

size_t bytes_of(const std::string& column, const SourceType& type) {
  size_t bytes = sizeof(SourceType) + column.size();
  for (const std::string& label : type.labels) bytes += sizeof(std::string) + label.size();
  return bytes;
}

SourceType written_as(SourceType type, Wire wire) {
  type.wire = wire;
  return type;
}

/// For Debezium without a schema block. The unit of a DATETIME depends on the connector's settings, so it stays
/// unknown.
SourceType declared_connect_type(const SourceType& in_row, const SourceType& declared) {
  switch (declared.kind) {
    case SourceKind::kInteger:
    case SourceKind::kDecimal:
    case SourceKind::kTime:
      return written_as(declared, Wire::kConnect);
    case SourceKind::kDate:
      return written_as(declared, Wire::kDays);
    case SourceKind::kBits:
      return written_as(declared, Wire::kBase64);
    default:
      return in_row;
  }
}

SourceType declared_integer_type(SourceType in_row, const SourceType& declared) {
  if (in_row.kind == SourceKind::kDecimal && in_row.wire == Wire::kBase64 && in_row.scale == 0)
    return written_as(declared, Wire::kBase64);
  if (in_row.kind != SourceKind::kInteger) return in_row;
  if (declared.sign == Sign::kUnsigned && declared.length == in_row.length + 1) return declared;
  if (in_row.sign == Sign::kUnknown) in_row.sign = Sign::kSigned;
  return in_row;
}

SourceType declared_decimal_type(const SourceType& in_row, const SourceType& declared) {
  // `decimal.handling.mode` can make a string or a double of it.
  if (in_row.kind == SourceKind::kText || in_row.kind == SourceKind::kDouble) return declared;
  const bool adds_size = in_row.kind == SourceKind::kDecimal && in_row.length == 0 && declared.length > 0 &&
                         (in_row.scale < 0 || in_row.scale == declared.scale);
  return adds_size ? written_as(declared, in_row.wire) : in_row;
}

}  // namespace

SourceType with_declared_type(const SourceType& in_row, const SourceType& declared) {
  if (in_row.array) return in_row;
  if (!in_row.declared() && declared.kind == SourceKind::kBinary) {
    SourceType binary = in_row;
    binary.binary_by_ddl = true;
    return binary;
  }
  if (in_row.wire == Wire::kConnect) return declared_connect_type(in_row, declared);
  if (!in_row.declared()) {
    const bool is_number =
        declared.kind == SourceKind::kInteger || declared.kind == SourceKind::kDecimal || is_floating(declared.kind);
    return is_number ? declared : in_row;
  }
  if (declared.kind == SourceKind::kInteger) return declared_integer_type(in_row, declared);
  if (declared.kind == SourceKind::kDecimal) return declared_decimal_type(in_row, declared);
  if (in_row.kind != declared.kind) return in_row;
  SourceType type = in_row;
  if (type.length == 0 || (type.kind == SourceKind::kBits && type.length == 64)) type.length = declared.length;
  if (type.labels.empty()) type.labels = declared.labels;
  return type;
}

void DeclaredColumns::record(const Ddl& step) {
  using enum Ddl::Kind;
  if (step.kind == kSetKey || step.kind == kRemoveRows || step.kind == kReplaceRows || step.kind == kMirrorRows) return;
  const std::lock_guard lock(mutex_);
  ++version_;
  Columns inherited;
  if (const auto other = tables_.find(step.other.id); !step.other.id.empty() && other != tables_.end()) {
    inherited = other->second;
    if (step.kind == kRenameTable) {
      for (const auto& [name, type] : inherited) recorded_bytes_ -= bytes_of(name, type);
      tables_.erase(other);
    }
  }
  // The statement may have IF NOT EXISTS.
  if (step.kind == kCreateTable && !step.other.id.empty() && tables_.contains(step.table.id)) return;
  Columns& columns = tables_[step.table.id];
  const auto forget = [&](const std::string& name) {
    auto known = columns.extract(to_lower(name));
    if (known) recorded_bytes_ -= bytes_of(known.key(), known.mapped());
    return known;
  };
  const auto remember = [&](const std::string& name, const SourceType& type) {
    forget(name);
    if (recorded_bytes_ > kMaxDeclaredBytes) return;
    recorded_bytes_ += bytes_of(name, type);
    columns.emplace(to_lower(name), type);
  };
  if (step.columns.empty() ? step.name.empty() && step.renames.empty() : step.kind == Ddl::Kind::kCreateTable) {
    while (!columns.empty()) forget(columns.begin()->first);
  }
  forget(step.name);
  Columns renamed;
  for (const RenameColumn& rename : step.renames) {
    if (const auto known = forget(rename.from)) renamed[rename.to] = known.mapped();
  }
  for (const auto& [name, type] : renamed) remember(name, type);
  for (const SourceColumn& column : step.columns) remember(column.name, column.type);
  for (const auto& [name, type] : inherited) remember(name, type);
  if (columns.empty()) tables_.erase(step.table.id);
}

void DeclaredColumns::apply_to(Shape& shape) const {
  const std::lock_guard lock(mutex_);
  auto table = tables_.find(shape.table.id);
  // A flattened row is named by its topic, which has a prefix before the database.
  if (const size_t dot = shape.table.database.rfind('.'); table == tables_.end() && dot != std::string::npos)
    table = tables_.find(shape.table.id.substr(dot + 1));
  if (table == tables_.end()) return;
  for (SourceColumn& column : shape.columns) {
    const auto declared = table->second.find(to_lower(column.name));
    if (declared != table->second.end()) column.type = with_declared_type(column.type, declared->second);
  }
}

}  // namespace starsink
