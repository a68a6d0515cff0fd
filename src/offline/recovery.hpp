#pragma once

// Reads a stopped member's store, and makes stores from which a new ensemble starts.

#include <functional>
#include <string_view>

#include "base/durable.hpp"
#include "member/state/machine.hpp"

namespace rookery::store {
class Store;
struct Location;
}  // namespace rookery::store

namespace rookery::offline {

/// Where a member's log ends. As in a Raft election, two logs are compared by term and then by index. The log that ends
/// later holds every committed entry that the other one holds.
struct LogEnd {
  Term term = 0;
  LogIndex index = 0;
  bool is_only_voter = false;  ///< If true, no write can have been committed without this member.
};

/// Loads the stored checkpoint into a newly constructed machine, and applies the whole log after it, including entries
/// that were never committed. The store is not changed.
LogEnd replay(const store::Store& store, state::Machine& machine);

/// Stores `machine` as the state of a new ensemble whose only voter is `self`, in one atomic step.
///
/// `machine` and `end` must come from `replay` on this store. The machine may have been changed since. At its next
/// start the member takes the roster from its zoo.cfg. If the state comes from an earlier ensemble, the member then
/// also ends all sessions, and moves the zxid far ahead so that no fencing token is given out twice.
void start_new_ensemble(store::Store& store, state::Machine& machine, LogEnd end, MemberId self);

using WriteRecord = std::function<void(Table, std::uint64_t id, std::string_view value)>;

/// Creates a store for a new ensemble whose only voter is `self`. `fill` writes the records of the state, ordered by
/// table and then by id. If the member's zoo.cfg lists other voters, it serves only once a majority of the voters has
/// connected.
void make_store(const store::Location& location, MemberId self, const std::function<void(const WriteRecord&)>& fill);

}  // namespace rookery::offline
