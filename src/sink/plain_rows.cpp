#include "sink/plain_rows.h"

#include "sink/intake.h"

namespace starsink::sink {

std::optional<PlainRows> PlainRows::of(Writer& writer, Table table, std::span<const RowTemplate::Field> fields) {
  PlainRows rows(writer, writer.own(table));
  if (!writer.intake_->appender.make_form(*rows.table_, fields, RowTemplate::Spelling::kNatural, rows.form_))
    return std::nullopt;
  return rows;
}

bool PlainRows::upsert(std::string_view json, const Tags& tags) {
  return writer_->intake_->appender.upsert_plain(*table_, form_, json, writer_->origin(tags));
}

}  // namespace starsink::sink
