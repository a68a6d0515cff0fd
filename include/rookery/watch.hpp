#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "rookery/feed.hpp"

namespace rookery {

struct Event {
  EventType type{};
  std::string path;

  bool operator==(const Event&) const = default;
};

enum class WatchMode {
  persistent,  ///< The node's own changes, and that its children changed.
  recursive,   ///< The creation, data changes and deletion of the node and of all below it.
};

inline constexpr std::size_t default_watch_queue = 65'536;

/// Receives ZooKeeper's watch events. Make one with `Client::make_watch`, and pass it to any number of that client's
/// reads, each of which sets a one-shot watch, or to `add_watch`. What was set is restored after a reconnect, and
/// removed from the server when the handle is cancelled or destroyed.
///
/// An event is in the queue before any reply that shows its change completes. Its outcome has the zxid of the change
/// where the server tells it, and otherwise -1. Errors can come in an event's place, and the handle stays usable:
/// - `session_expired`, or the error with which a server refused to restore them: all its watches have ended.
/// - `events_dropped`: the queue was full. One-shot watches whose events were dropped are used up.
class Watch : public Feed<Event> {
 public:
  using Feed::Feed;

 private:
  friend class WatchRef;
};

/// How an operation names the Watch to set, if any. It does not keep the watch from being cancelled.
class WatchRef {
 public:
  WatchRef() = default;
  WatchRef(const Watch& watch) : mailbox_(watch.mailbox()) {}

  const std::shared_ptr<client::Mailbox<Event>>& mailbox() const { return mailbox_; }

 private:
  std::shared_ptr<client::Mailbox<Event>> mailbox_;
};

}  // namespace rookery
