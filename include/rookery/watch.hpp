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
  persistent,  ///< Reports changes of the node itself, and changes of its list of children.
  recursive,   ///< Reports the creation, data changes and deletion of the node and its descendants.
};

inline constexpr std::size_t default_watch_queue = 65'536;

/// Receives ZooKeeper's watch events. Make one with `Client::make_watch`. Pass it to `add_watch`, or to any number of
/// reads on the same client, each of which sets a one-shot watch. The client restores these watches after a reconnect,
/// and removes them from the server when the handle is cancelled or destroyed. Feed describes ownership and threads.
///
/// An event is queued before any reply that shows its change completes. The event's outcome has the zxid of the change,
/// or -1 if the server does not send it. These errors can arrive in place of an event, and the handle stays usable:
/// - `session_expired`, or the error with which a server refused to restore the watches. All its watches have ended.
/// - `events_dropped`: the queue was full. One-shot watches whose events were dropped are no longer set.
class Watch : public Feed<Event> {
 public:
  using Feed::Feed;

 private:
  friend class WatchRef;
};

/// Refers to the Watch that an operation should set, if any. Destroying the Watch cancels it even if a WatchRef
/// remains.
class WatchRef {
 public:
  WatchRef() = default;
  WatchRef(const Watch& watch) : mailbox_(watch.mailbox()) {}

  const std::shared_ptr<client::Mailbox<Event>>& mailbox() const { return mailbox_; }

 private:
  std::shared_ptr<client::Mailbox<Event>> mailbox_;
};

}  // namespace rookery
