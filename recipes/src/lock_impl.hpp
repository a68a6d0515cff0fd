#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "protected_node.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

/// What a Lock shares with those who wait for its state to change. Safe from any thread.
class LockImpl : public std::enable_shared_from_this<LockImpl> {
 public:
  LockImpl(ProtectedNode own, Zxid czxid)
      : client(own.client()), path(own.path()), token(czxid), node_(std::move(own)) {}

  const Client client;
  const std::string path;
  const Zxid token;

  LockState state() const;
  Co<LockState> wait_for_change(Job& job, LockState known);
  /// Tells the holder that it is over, and then hands out the node, once.
  std::optional<ProtectedNode> release();

 private:
  void start_node_watch();
  Co<Done> watch_node(Job& job);
  void end(LockState how);

  mutable std::mutex mutex_;
  std::optional<ProtectedNode> node_;
  std::optional<LockState> ended_;
  std::list<std::shared_ptr<StatusFeed>> waiters_;  ///< Cancelling a feed wakes its reader.
  bool is_node_watched_ = false;
  Ticket node_watch_;
};

}  // namespace rookery::recipes
