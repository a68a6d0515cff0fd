#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "claim.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

/// What a Lock shares with those who wait for its state to change. Safe from any thread.
class Hold : public std::enable_shared_from_this<Hold> {
 public:
  Hold(Claim claim, Zxid czxid) : client(claim.client()), path(claim.path()), token(czxid), claim_(std::move(claim)) {}

  const Client client;
  const std::string path;
  const Zxid token;

  LockState state() const;
  Co<LockState> wait_for_change(Job& job, LockState known);
  /// Tells the holder that it is over, and then hands out the node, once.
  std::optional<Claim> release();

 private:
  void start_guard();
  Co<Done> guard(Job& job);
  void end(LockState how);

  mutable std::mutex mutex_;
  std::optional<Claim> claim_;
  std::optional<LockState> ended_;
  std::list<std::shared_ptr<StatusFeed>> waiters_;  ///< Cancelling a feed wakes its reader.
  bool is_guarded_ = false;
  Ticket guard_;
};

}  // namespace rookery::recipes
