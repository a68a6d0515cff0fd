#pragma once

#include <cstddef>
#include <memory>

#include "rookery/callback.hpp"

namespace rookery {

namespace client {
class Threads;
template <class T>
class Mailbox;
}  // namespace client

/// A bounded queue that a client fills and one reader empties, by `next`, `submit_next` or `listen`. It is the base of
/// Watch, Stream and StatusFeed. The handle is move-only, and may outlive its client. Its destructor calls `cancel`.
/// Any thread may call its const functions.
///
/// A feed that has ended first delivers the items that it still holds, and then the reason, such as `closed`. A
/// listener gets the reason once, and `next` returns it every time. A read from an empty handle fails with `cancelled`.
template <class T>
class Feed {
 public:
  Feed() = default;
  Feed(std::shared_ptr<client::Mailbox<T>> mailbox, std::shared_ptr<client::Threads> threads);
  Feed(Feed&& other) noexcept = default;
  Feed& operator=(Feed&& other) noexcept;
  ~Feed();

  /// Waits for the next item, or fails with `operation_timeout`. With a timeout of zero it does not wait.
  Outcome<T> next(Millis timeout = forever) const;

  /// Like `next`, but with a callback. No item is lost by a timeout or a cancellation. Fails with `bad_arguments` if
  /// another read is pending, or if the feed has a listener.
  Ticket submit_next(Callback<T> callback, Executor executor = {}, Millis timeout = forever) const;

  /// Calls `listener` with each item, one at a time, starting with those already queued. Later items and the replies
  /// that go to the same executor are delivered in the order in which they arrived. Do not use `next` afterwards.
  /// Throws std::logic_error if the feed already has a listener or a pending read.
  void listen(Callback<T> listener, Executor executor = {}) const;

  /// Ends the feed, and drops its items. A pending read fails with `cancelled`, and the listener is not called again.
  /// If the listener is running on another thread, this waits for it to return, so do not hold a lock that the listener
  /// takes.
  void cancel() const;

  /// How many items wait for the reader.
  std::size_t backlog() const;

 protected:
  const std::shared_ptr<client::Mailbox<T>>& mailbox() const { return mailbox_; }

 private:
  std::shared_ptr<client::Threads> threads_;
  std::shared_ptr<client::Mailbox<T>> mailbox_;
};

}  // namespace rookery
