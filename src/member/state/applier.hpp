#pragma once

#include <string>
#include <string_view>

#include "member/state/change.hpp"
#include "member/state/mutation.hpp"
#include "member/state/quota.hpp"
#include "member/state/tree.hpp"

namespace rookery::state {

/// Applies the mutations of one transaction: it changes the tree, keeps the quotas' usage up to date, and appends a
/// Change for watches and the history. It checks no permission, version or limit.
///
/// Every change to a loaded tree goes through this class, whether a client, the server or ZooKeeper decided it.
class Applier {
 public:
  Applier(Tree& tree, Stamp stamp, Changes& changes) : tree_(tree), stamp_(stamp), changes_(changes) {}

  // The overloads that return a Stat return the node's Stat after the mutation, for the reply to the client.
  Stat apply(const mutation::Create& create);
  void apply(const mutation::Remove& remove);
  Stat apply(const mutation::SetData& set);
  Stat apply(const mutation::SetAcl& set);
  void apply(const mutation::SetConfig& set);
  void apply(const mutation::SetChildCounters& set);
  void apply(const mutation::RecountQuota& recount);

  /// Starts a multi, which `commit` or `rollback` must end. No mutation may have been applied before this call.
  void begin();
  /// This and `rollback` stop when the slice is over, and must be called again until they return true.
  bool commit(Slice& slice) { return tree_.commit(slice); }
  /// Undoes every mutation since `begin`, and drops their Changes.
  bool rollback(Slice& slice);

  /// Keeps a path that is in no request, such as that of a sequential node, alive for as long as the Changes.
  std::string_view keep(std::string path) { return changes_.owned_paths.emplace_front(std::move(path)); }

 private:
  void charge(const Quota& quota, std::string_view path, Growth growth);

  Tree& tree_;
  Stamp stamp_;
  Changes& changes_;
};

}  // namespace rookery::state
