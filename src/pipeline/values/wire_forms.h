#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "change/source_type.h"
#include "starsink/schema.h"

// Some sources encode a value before they write it as JSON: a decimal as base64, for example, or an ENUM as its index.
// Such a value is called packed here, and `Wire` names the encodings. A returned view points into `token` or `buffer`.

namespace starsink::values {

/// Returns the text of a JSON string, and any other JSON value as it is.
std::string_view unquote(std::string_view token, std::string& buffer);

/// Decodes a packed value to JSON. A decimal or a bit field becomes a number, binary data a string of hex digits, an
/// ENUM or SET its labels, and a time of day its text. Other values are returned as they are. Throws BadValue.
std::string_view unpack(const SourceType& source, std::string_view token, std::string& buffer);

/// Returns the value of an unsigned integer of this type that has wrapped around, and any other value as it is.
std::string_view unwrap(const SourceType& source, std::string_view token, std::string& buffer);

/// Whether a negative integer for this column may be an unsigned one that has wrapped around. The source must leave
/// that open, and the column must have a type that is made for BIGINT UNSIGNED.
bool may_have_wrapped(const SourceType& source, const ColumnType& target);

/// Returns the number if an untyped value is Debezium's decimal with its own scale. Kafka Connect writes documents as
/// strings, so this object can be nothing else.
std::optional<std::string> self_scaled_decimal(const SourceType& source, std::string_view token);

/// Whether `unpack` can change a value of this type.
bool is_packed(const SourceType& source);

/// Converts a PostgreSQL array literal, such as {{1,2},{"a b",NULL}}, to JSON arrays of strings and nulls. Throws
/// BadValue.
std::string postgres_array_as_json(std::string_view literal, char separator = ',');

/// Writes `bytes` to `buffer` as a JSON string of hex digits.
std::string_view quoted_hex(std::string_view bytes, std::string& buffer);

/// Decodes padded base64, in the standard or the URL-safe alphabet. Returns nullopt for any other text.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace starsink::values
