#include "pipeline/schema/evolution.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/values/growth.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

/// Whether the types differ in size alone. If they differ in more, a user must have chosen the target's type.
bool same_family(const ColumnType& a, const ColumnType& b) {
  if (a.array_depth != b.array_depth) return false;
  return a.kind == b.kind || (is_integer(a.kind) && is_integer(b.kind)) ||
         (is_character(a.kind) && is_character(b.kind)) || (a.kind == TypeKind::kFloat && b.kind == TypeKind::kDouble);
}

std::string about_column(std::string_view action, std::string_view column) {
  return fmt::format("{} column '{}'", action, printable(column));
}

[[noreturn]] void throw_unknown_column(const TableSchema& schema, const std::string& name) {
  std::vector<std::string> names;
  for (const Column& column : schema.columns) names.push_back(column.name);
  const std::string near = nearest(name, names);
  throw Error(ErrorKind::kBadData,
              fmt::format("no column '{}'{} Add it, name it in `exclude-columns`, or have new columns added by setting "
                          "pipeline.schema.change.behavior to evolve",
                          printable(name), near.empty() ? "." : fmt::format("; did you mean '{}'?", printable(near))));
}

}  // namespace

void Evolution::follow(const Ddl& ddl) {
  switch (ddl.kind) {
    case Ddl::Kind::kCreateTable:
      return;
    case Ddl::Kind::kAddColumn:
      subtask_.refresh(target_);
      return add(mapping_.resolve(ddl.columns.at(0)));
    case Ddl::Kind::kModifyColumn:
      return retype(mapping_.resolve(ddl.columns.at(0)));
    case Ddl::Kind::kRenameColumn:
      return rename(ddl.name, ddl.new_name);
    case Ddl::Kind::kDropColumn:
      return drop(ddl.name);
    case Ddl::Kind::kDropTable:
      if (check_emptying_allowed(ChangeType::kDropTable, "was dropped")) apply(DropTable{});
      return;
    case Ddl::Kind::kUnsupported:
      return refuse_unsupported(ddl.statement);
  }
}

void Evolution::follow(const SchemaDrift& drift, const Image& image) {
  // New columns are added before any is dropped, so that a table is never left with only its key.
  if (!drift.dropped.empty()) add_new_columns(image);
  for (const auto& [column, was] : drift.retyped) {
    const Column* current = find(column.name);
    if (current == nullptr || target_.source_types.contains(to_lower(column.name))) continue;
    const bool followed_source = same_family(current->type, values::target_type(was, current->key));
    if (followed_source || behavior_ == Behavior::kException) retype(column);
  }
  for (const std::string& name : drift.dropped) {
    const auto is_former_name = [&](const SourceColumn& column) {
      return equals_ignoring_case(mapping_.resolve(column).name, name);
    };
    if (std::ranges::none_of(image.shape->columns, is_former_name)) drop(name);
  }
}

void Evolution::truncate(const Tags& tags) {
  if (mapping_.traits.from_dead_letters || check_emptying_allowed(ChangeType::kTruncateTable, "was truncated")) {
    subtask_.writer.truncate(*target_.table, tags);
  }
}

std::vector<size_t> Evolution::add_new_columns(const Image& image) {
  // A user may have added the column already, with a type of their own choice.
  const auto is_new = [&](const SourceColumn& column) {
    return target_.includes(column.name) && find(mapping_.resolve(column).name) == nullptr;
  };
  if (std::ranges::any_of(image.shape->columns, is_new)) subtask_.refresh(target_);

  std::vector<size_t> pending;
  for (size_t i = 0; i < image.values.size(); ++i) {
    if (!target_.includes(image.shape->columns[i].name)) continue;
    const SourceColumn column = mapping_.resolve(image.shape->columns[i]);
    if (const Column* current = find(column.name)) {
      if (column.type.declared()) widen_to_declared_type(*current, column);
    } else if (column.type.declared() || target_.chosen_type(column.name)) {
      add(column, image.values[i]);
    } else if (!add_inferred(column, image.values[i])) {
      pending.push_back(i);
      continue;
    }
    if (find(column.name) == nullptr) subtask_.writer.withhold(*target_.table, column.name);
  }
  return pending;
}

bool Evolution::widen_for(const Image& image) {
  if (!allows(ChangeType::kAlterColumnType)) return false;
  bool widened = false;
  for (size_t i = 0; i < image.values.size(); ++i) {
    const SourceColumn column = mapping_.resolve(image.shape->columns[i]);
    const Column* current = find(column.name);
    if (current == nullptr || current->key || !target_.includes(column.name) || is_blank(image.values[i])) continue;
    if (target_.keeps_type(current->name)) continue;
    // A JSON column becomes text only where no user chose it.
    const bool may_grow = current->type.kind != TypeKind::kJson || target_.record.origin.created;
    if (const auto grown = may_grow ? values::grown_type(current->type, column.type, image.values[i], subtask_.encoding)
                                    : std::nullopt) {
      widened |= apply(WidenColumn{current->name, *grown});
      continue;
    }
    const auto type = column.type.declared() ? wider_declared_type(*current, column, image.values[i])
                                             : wider_inferred_type(*current, column, image.values[i]);
    if (type && *type != current->type)
      widened |= apply(WidenColumn{.name = current->name, .type = *type, .may_round = !column.type.declared()});
  }
  return widened;
}

std::optional<ColumnType> Evolution::wider_inferred_type(const Column& current, const SourceColumn& column,
                                                         Value value) const {
  const auto type = values::widen_for_value(current.type, column.type, value, subtask_.encoding);
  values::ColumnMemory& memory = mapping_.memory(column.name);
  if (!memory.inferred) {
    // After a restart, an inferred type cannot be told from one that a user chose. So only BIGINT may grow, to
    // LARGEINT.
    const bool grows =
        target_.asks_inference() && current.type.kind == TypeKind::kBigInt && type && type->kind == TypeKind::kLargeInt;
    return grows ? type : std::nullopt;
  }
  std::string token;
  value.append_json(token);
  const bool is_code = is_numeric(current.type.kind) && values::is_more_than_number(token);
  const bool rounds_stored =
      type && type->kind == TypeKind::kDouble && !memory.settle(values::ColumnMemory::Integers::kDoubles);
  return is_code || rounds_stored ? values::kTypeForNulls : type;
}

std::optional<ColumnType> Evolution::wider_declared_type(const Column& current, const SourceColumn& column,
                                                         Value value) const {
  values::EncoderState state = subtask_.encoding;  // A copy, so that nothing is counted twice.
  // The source's type may have grown while starsink was stopped. A type without a declared size is no evidence of that.
  const ColumnType needed = values::target_type(column.type, false);
  const bool sized = column.type.length > 0;
  if (!same_family(current.type, needed) || current.type.holds(needed) || !(sized || has_other_sources()))
    return std::nullopt;
  try {
    std::string buffer;
    const std::string_view encoded = values::Encoder(column.type, current, state).encode(value, buffer);
    if (!values::widen_for_value(current.type, {}, encoded, state)) return std::nullopt;
  } catch (const Error&) {
    // The value does not fit, so the column must grow.
  }
  return current.type.widened_for(needed);
}

void Evolution::add(const SourceColumn& column, Value first) {
  if (!target_.includes(column.name) || find(column.name) != nullptr) return;
  if (check_allowed(ChangeType::kAddColumn, about_column("has a new", column.name))) {
    apply(AddColumn{mapping_.declared_column(column, false, first)});
  }
}

bool Evolution::add_inferred(const SourceColumn& column, Value value) {
  if (!check_allowed(ChangeType::kAddColumn, about_column("has a new", column.name))) return true;
  if (!mapping_.infers()) throw_unknown_column(target_.schema(), column.name);
  if (is_blank(value)) return false;
  const ColumnType type =
      values::infer_type(column.type, value, false, subtask_.encoding).value_or(values::kTypeForNulls);
  if (apply(AddColumn{{.name = column.name, .type = type}})) {
    mapping_.memory(column.name).inferred = true;
    job_.log(LogLevel::kInfo, fmt::format("{}: inferred {} for the new column '{}'", printable(target_.name.text()),
                                          type.sql(), printable(column.name)));
  }
  return true;
}

void Evolution::widen_to_declared_type(const Column& current, const SourceColumn& column) {
  const ColumnType needed = values::target_type(column.type, current.key);
  if (current.key || current.type.holds(needed) || !allows(ChangeType::kAlterColumnType)) return;
  if (target_.keeps_type(current.name) ||
      (values::is_open_decimal(column.type) && current.type.kind == TypeKind::kDecimal))
    return;
  // In a user's table, a column grows only when a value does not fit. A FLOAT or DECIMAL would round that value
  // instead.
  const bool rounds = same_family(current.type, needed) &&
                      (needed.kind == TypeKind::kDouble ||
                       (needed.kind == TypeKind::kDecimal && column.type.scale > current.type.scale));
  if (!rounds && !job_.created(target_.name)) return;
  const auto type = current.type.widened_for(needed);
  if (type && *type != current.type) apply(WidenColumn{current.name, *type});
}

void Evolution::retype(const SourceColumn& column) {
  const Column* current = find(column.name);
  if (current == nullptr || !target_.includes(column.name) || !column.type.declared()) return;
  const ColumnType needed = values::target_type(column.type, current->key);
  if (!check_allowed(ChangeType::kAlterColumnType, about_column("changed the type of", column.name))) return;
  if (target_.keeps_type(current->name) ||
      (values::is_open_decimal(column.type) && current->type.kind == TypeKind::kDecimal))
    return;
  if (const auto type = current->type.widened_for(needed); !type) {
    warn(fmt::format("StarRocks cannot change column '{}' from {} to {}; values that do not fit will be bad rows",
                     printable(current->name), current->type.sql(), needed.sql()));
  } else if (*type != current->type) {
    apply(WidenColumn{current->name, *type});
  }
}

void Evolution::rename(const std::string& from, const std::string& to) {
  const Column* old = find(from);
  if (old == nullptr || equals_ignoring_case(from, to)) return;
  const bool name_is_free = find(to) == nullptr && target_.includes(to);
  // `lenient` adds the new name and leaves the old column NULL. A key column cannot be NULL, so it is renamed instead.
  const bool in_key = old->key && target_.schema().keyed();
  if (name_is_free && (in_key ? !has_other_sources() : !keeps_columns())) {
    if (check_allowed(ChangeType::kRenameColumn, about_column("renamed", from))) apply(RenameColumn{old->name, to});
    return;
  }
  if (find(to) != nullptr && !keeps_columns() &&
      check_allowed(ChangeType::kRenameColumn, about_column("renamed", from))) {
    warn(
        fmt::format("column '{}' cannot be renamed to '{}', which the table has too; stored rows keep their values "
                    "under the old names. If the rename was made before, list it in the table's renamed-columns",
                    printable(from), printable(to)));
  }
  if (name_is_free && check_allowed(ChangeType::kAddColumn, about_column("renamed", from))) {
    apply(AddColumn{{.name = to, .type = old->type, .default_value = old->default_value}});
  }
  make_nullable(from);
}

void Evolution::drop(const std::string& name) {
  const Column* current = find(name);
  if (current == nullptr || !target_.includes(name)) return;
  if (keeps_columns()) {
    make_nullable(name);
  } else if (check_allowed(ChangeType::kDropColumn, about_column("dropped", name))) {
    apply(DropColumn{current->name});
  }
}

void Evolution::make_nullable(const std::string& name) {
  const Column* current = find(name);
  if (current->nullable || current->key || !allows(ChangeType::kAlterColumnType)) return;
  apply(WidenColumn{current->name, current->type, true});
}

void Evolution::refuse_unsupported(const std::string& statement) {
  const bool sanitize = job_.settings().sink.sanitize_error_log;
  const std::string problem = fmt::format("cannot follow a change to {}{}", printable(mapping_.source.id),
                                          sanitize ? "" : ": " + printable(statement));
  if (behavior_ == Behavior::kIgnore || behavior_ == Behavior::kTryEvolve) return warn(problem);
  throw FatalDataError(
      fmt::format("{}: {}. Make the change by hand, and pass it with pipeline.schema.change.behavior: try_evolve",
                  printable(target_.name.text()), problem));
}

const Column* Evolution::find(std::string_view name) const {
  const auto index = target_.schema().find(name);
  return index ? &target_.schema().columns[*index] : nullptr;
}

bool Evolution::keeps_columns() const {
  return behavior_ == Behavior::kLenient || (behavior_ != Behavior::kException && has_other_sources());
}

bool Evolution::allows(ChangeType type) const {
  return behavior_ != Behavior::kIgnore && behavior_ != Behavior::kException && mapping_.policy().allows(type);
}

bool Evolution::check_allowed(ChangeType type, const std::string& what) {
  if (allows(type)) return true;
  const std::string change = fmt::format("source table {} {}", printable(mapping_.source.id), what);
  if (behavior_ == Behavior::kException && mapping_.policy().allows(type)) {
    throw FatalDataError(
        fmt::format("{}: {}, and pipeline.schema.change.behavior is exception. Choose another behavior, or name "
                    "the change in exclude.schema.changes",
                    printable(target_.name.text()), change));
  }
  warn(change + ", which is not applied, by pipeline.schema.change.behavior and the lists of schema changes");
  return false;
}

bool Evolution::check_emptying_allowed(ChangeType type, const std::string& what) {
  if (!check_allowed(type, what)) return false;
  if (!has_other_sources()) return true;
  warn(fmt::format("source table {} {}, which is not applied because the routes can send other tables here too",
                   printable(mapping_.source.id), what));
  return false;
}

bool Evolution::apply(const SchemaChange& change) {
  if (mapping_.traits.trial) throw DdlNeeded{};
  try {
    subtask_.alter(target_, change);
    return true;
  } catch (const Error& error) {
    subtask_.writer.throw_if_failed();
    if (error.kind() != ErrorKind::kConfig || behavior_ != Behavior::kTryEvolve) throw;
    warn(fmt::format("try_evolve skips a change: {}", error.what()));
    return false;
  }
}

void Evolution::warn(std::string_view message) {
  job_.warn_once(fmt::format("{}: {}", printable(target_.name.text()), message));
}

}  // namespace starsink::pipeline
