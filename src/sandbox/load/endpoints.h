#pragma once

#include "sandbox/load/call.h"

namespace starsink::sandbox {

// The HTTP endpoints of the FEs, in frontend.cpp.

/// Returns a redirect if this FE does not handle the call itself: to the leader, or to the BE that owns the label.
std::optional<HttpResponse> redirect_at_frontend(const Call& call);
void handle_at_frontend(const Call& call);

// The HTTP endpoints of the BEs, in backend.cpp.

/// Checks the headers of a transaction's load, and returns the refusal if there is one. Otherwise it sets the request's
/// busy token, which reserves the table until the body has arrived.
std::optional<HttpResponse> admit_load(Call& call);
/// Keeps the partial body of an admitted load whose connection has closed.
void keep_fragment(const Call& call);
void handle_at_backend(Call& call);

// The leader's handling of multi-table transactions and their load tasks, in multi_table.cpp.

void handle_multi_table(const Call& call);
/// Returns the transaction of the task with this label, or null if there is no such task.
TransactionPtr task_transaction(const SharedState& shared, const std::string& label);
/// Returns one row for each table of each task.
std::vector<LoadsViewRow> task_view_rows(const SharedState& shared);
/// Forgets the tasks that have ended, and aborts and forgets those that are still open after their deadline.
void purge_load_tasks(SharedState& shared);
/// Marks every task as cancelled, even a committed one, as a restart of the leader does.
void cancel_load_tasks(SharedState& shared);

}  // namespace starsink::sandbox
