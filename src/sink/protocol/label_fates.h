#pragma once

#include <string>

#include "sink/protocol/position_store.h"

namespace starsink::sink {

/// Finds out what became of the labels in position records.
class LabelFates {
 public:
  LabelFates(Session& session, CommitProtocol& protocol) : session_(session), protocol_(protocol) {}

  /// Settles the batch's label. The result is kVisible, kNotCommitted or kForgotten. A dry run only asks for its state.
  Task<CommitProtocol::FinalState> settle(SentBatch sent);
  /// Whether the server knows the label as committed.
  Task<bool> is_remembered(std::string database, std::string label);

 private:
  Session& session_;
  CommitProtocol& protocol_;
};

/// What the user can do about a label that the server has forgotten.
std::string ways_out_of_doubt(const TableName& table, const std::string& label);

}  // namespace starsink::sink
