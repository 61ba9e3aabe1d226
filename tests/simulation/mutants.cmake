# Each mutant is the simulation with one step of the protocol broken, in a copy of its source. Its test passes when some seed
# finds the harm.

# mutant(name file harm original replacement [original replacement]...)
function(mutant name file harm)
  set(path ${PROJECT_SOURCE_DIR}/src/sink/protocol/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE 3 ${last} 2)
    math(EXPR next "${index} + 1")
    string(FIND "${text}" "${ARGV${index}}" found)
    if(found EQUAL -1)
      message(FATAL_ERROR "Mutant ${name} no longer matches src/sink/protocol/${file}; update tests/simulation/mutants.cmake")
    endif()
    string(REPLACE "${ARGV${index}}" "${ARGV${next}}" text "${text}")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${text}" @ONLY)

  # The linker takes this object in place of the library's.
  add_executable(mutant_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set_target_properties(mutant_${name} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(mutant_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(mutant_${name} PRIVATE simulation)
  add_test(NAME simulation.catches_${name} COMMAND mutant_${name} 0 10000 ${harm})
  set_tests_properties(simulation.catches_${name} PROPERTIES PASS_REGULAR_EXPRESSION "seed [0-9]+: (${harm})" TIMEOUT 400)
endfunction()

set(doubled "duplicate")
set(missing "rows missing")

mutant(owner_check_before_begin commit_protocol.cpp ${doubled}
  [[const LoadReply begun = co_await client_.begin(transaction, timeout);]]
  [[MaybeFailure early; if (fence != nullptr) early = co_await fence->check(); if (early) co_return early;
    const LoadReply begun = co_await client_.begin(transaction, timeout);]]
  [[if (!failure && fence != nullptr) failure = co_await fence->check();]] "")

mutant(claim_settles_nobody ledger.cpp ${doubled}
  [[co_await settle_previous_owners(partitions, claims);]] "")

mutant(claim_settles_one_label_too_few ledger.cpp ${doubled}
  [[number <= first + claim.attempt_window]] [[number < first + claim.attempt_window]])

mutant(claim_takes_committed_as_readable ledger.cpp ${doubled}
  [[labels.spawn(protocol_.settle_label(transaction));]]
  [[const auto settle = [](Ledger* self, LoadTransaction label) -> Task<> {
      const auto seen = co_await self->session_.client.state(label);
      if (seen.state != "COMMITTED") co_await self->protocol_.settle_label(label);
    };
    labels.spawn(settle(this, transaction));]])

mutant(commit_takes_committed_as_readable commit_protocol.cpp "${doubled}|${missing}"
  [[// A multi-table commit can say OK when nothing was committed.]]
  [[const LoadReply seen = co_await client_.state(transaction); if (seen.state == "COMMITTED") co_return MaybeFailure();]])

mutant(unknown_means_not_committed commit_protocol.cpp ${doubled}
  [[if (!committed && fence != nullptr) committed = co_await fence->finds_committed(unlikely);]] "(void)unlikely;")

mutant(begin_is_resent commit_protocol.cpp "${doubled}|${missing}"
  [[const LoadReply begun = co_await client_.begin(transaction, timeout);]]
  [[LoadReply begun = co_await client_.begin(transaction, timeout);
    if (!begun.answered()) begun = co_await client_.begin(transaction, timeout);]])

mutant(redo_without_rollback commit_protocol.cpp ${doubled}
  [[const FinalState final_state = co_await settle(transaction, backoff);]]
  [[const std::string seen = co_await published_state(transaction, backoff);
    FinalState final_state = FinalState::kForgotten;
    if (seen != "UNKNOWN") final_state = co_await settle(transaction, backoff);]])

mutant(goes_on_during_committing commit_protocol.cpp ${doubled}
  [[if (reply.says("during committing")) {]] [[if (reply.says("during committing")) { co_return FinalState::kForgotten;]])

mutant(claims_deleted_before_settling ledger.cpp ${doubled}
  [[co_await settle_previous_owners(partitions, claims);]]
  [[std::string early;
    for (const auto& partition : partitions) for (const Claim& claim : claims.at(partition))
      if (claim < own_claim(partition)) early += store_->claim_row(partition, claim, true);
    if (!early.empty()) co_await store_->put(ProgressStore::kClaims, early);
    co_await settle_previous_owners(partitions, claims);]])

mutant(higher_claims_deleted ledger.cpp ${doubled}
  [[std::string settled_claims;]] [[std::string settled_claims; auto fresh = co_await store_->claims(partitions);]]
  [[for (const Claim& claim : claims.at(partition)) {
          if (claim < own_claim(partition))]]
  "for (const Claim& claim : fresh[partition]) { if (claim != own_claim(partition))")

mutant(another_writers_row_deleted ledger.cpp ${doubled}
  [[co_await labels.join();]]
  [[co_await labels.join(); co_await store_->put(ProgressStore::kWriters, store_->writer_row(writer, std::nullopt));]])

mutant(claim_forgets_partial_commits ledger.cpp "${doubled}|key"
  [[claimed_.at(partition).stored = stored[partition];]] [[claimed_.at(partition).stored = {stored[partition].position};]])

mutant(commit_ok_is_trusted commit_protocol.cpp ${missing}
  [[// A multi-table commit can say OK when nothing was committed.]]
  [[const std::string seen = co_await published_state(transaction, backoff); if (reply.ok()) co_return MaybeFailure();]])

# At-least-once: the positions of keyless tables.

mutant(label_is_not_stored lane_commit.cpp ${doubled}
  [[SentBatch{transaction_, {}, places, reaches, may_empty}]] [[std::nullopt]])

mutant(other_writers_are_not_looked_for lane_commit.cpp ${doubled}
  [[co_return contention(records, ids);]] [[co_return MaybeFailure();]])

mutant(stored_label_is_not_rolled_back label_fates.cpp ${doubled}
  [[if (session_.context.config.dry_run) {
    // The label may be]] [[if (true) {
    // The label may be]])

mutant(forgotten_label_is_sent_again label_fates.cpp ${doubled}
  [[co_return state == "VISIBLE";]] [[co_return true;]])
