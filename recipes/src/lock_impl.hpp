#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "protected_node.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

/// The state of a granted lock. The Lock handle shares it with the calls that wait for its state to change. Any thread
/// may call its functions.
class LockImpl : public std::enable_shared_from_this<LockImpl> {
 public:
  LockImpl(ProtectedNode own, Zxid czxid)
      : client(own.client()), path(own.path()), token(czxid), node_(std::move(own)) {}

  const Client client;
  const std::string path;
  const Zxid token;

  LockState state() const;
  Co<LockState> wait_for_change(Job& job, LockState known);
  /// Marks the lock as released, or as lost if it already was, and wakes the waiters. The first call returns the node,
  /// for the caller to delete. In that order, the holder never sees `held` after another client could have the lock.
  std::optional<ProtectedNode> release();

 private:
  void start_node_watch();
  Co<Done> watch_node(Job& job);
  void end(LockState how);

  mutable std::mutex mutex_;
  std::optional<ProtectedNode> node_;
  std::optional<LockState> ended_;
  std::list<std::shared_ptr<StatusFeed>> waiters_;  ///< `end` wakes each waiter by cancelling its feed.
  bool is_node_watched_ = false;
  Ticket node_watch_;
};

}  // namespace rookery::recipes
