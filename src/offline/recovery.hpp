#pragma once

// Offline work on a member's data, for when its ensemble cannot go on.

#include <functional>
#include <string_view>

#include "base/durable.hpp"
#include "member/state/machine.hpp"

namespace rookery::store {
class Store;
struct Location;
}  // namespace rookery::store

namespace rookery::offline {

/// Of two members' logs the one that ends later, by term and then by index, holds no less that was committed.
struct LogEnd {
  Term term = 0;
  LogIndex index = 0;
  bool is_only_voter = false;  ///< Then no write can have been committed without this member.
};

/// Fills a new machine with the stored checkpoint and then the whole log, committed or not. Changes nothing stored.
LogEnd replay(const store::Store& store, state::Machine& machine);

/// Makes `machine` the stored state, and `self` the only voter of a new ensemble, in one atomic step.
///
/// The machine must come from `replay` on this store, with `end`, and may have been changed since. At its next start
/// the member takes the roster from its zoo.cfg. If the state is from an earlier ensemble, it then also ends all
/// sessions and leaps the zxid.
void start_new_ensemble(store::Store& store, state::Machine& machine, LogEnd end, MemberId self);

using WriteRecord = std::function<void(Table, std::uint64_t id, std::string_view value)>;

/// The same for a store that does not exist yet, and a state whose records `fill` writes, by table and id. If its
/// zoo.cfg lists other voters, the member serves only once a majority of them has linked to it.
void make_store(const store::Location& location, MemberId self, const std::function<void(const WriteRecord&)>& fill);

}  // namespace rookery::offline
