#pragma once

#include <string>
#include <string_view>

#include "change/change_sink.h"
#include "pipeline/state/subtask.h"

// How a run stops at a source's statement, and how `pipeline.skip-statements` gets it past one.

namespace starsink::pipeline {

/// The same each time that the record is read from the same place. Equal records in other places have other ids, and so
/// has each target. It is empty if nothing tells the record from an equal later one.
std::string statement_id(const ChangeSinkOptions& options, const ChangeTags& tags, const TableName& target);

/// Whether the mapping has a statement that the user has listed.
bool is_skipped(const TableMapping& mapping);
/// Call where `problem` would stop the run. If the statement is listed, it logs that and returns true.
bool skips(const TableMapping& mapping, std::string_view problem);
/// A sentence on how to get past the mapping's statement, to end a message with. For a row it is empty.
std::string how_to_skip(const TableMapping& mapping);
/// What a repair by hand may do to the target at a stop.
enum class Repair { kKeepsRows, kMayEmpty };
/// Keeps later runs from giving a keyed target the changes that it has had from a file. Returns false if it cannot.
bool guard_from_rereading(const TableMapping& mapping, Repair repair);
/// Throws FatalDataError. At a statement it adds how to get past, and first sees to it that a restart does not undo a
/// repair.
[[noreturn]] void stop_for_repair(const TableMapping& mapping, const std::string& message,
                                  Repair repair = Repair::kKeepsRows);
/// A sentence on how to keep stored values that the source has changed. A statement has `how_to_skip` for that.
std::string how_to_keep_values(const TableMapping& mapping);

/// A colon and the statement's text, unless the log must not have that.
std::string quoted_statement(const TableMapping& mapping, const Ddl& ddl);
/// Stops the run at a step that cannot be applied, unless the settings say to go on. The target need not exist.
void refuse_step(const TableMapping& mapping, const Ddl& ddl);

}  // namespace starsink::pipeline
