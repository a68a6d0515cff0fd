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

/// A bounded queue that a client fills and one reader empties, by `next`, `submit_next` or `listen`. It is the base
/// of Watch, Stream and StatusFeed. The handle is move-only, cancels when destroyed, and may outlive its client.
/// Its functions are safe from any thread.
///
/// A feed that has ended gives what it still holds and then the reason, such as `closed`: once to a listener, and
/// every time to `next`. An empty handle gives `cancelled`.
template <class T>
class Feed {
 public:
  Feed() = default;
  Feed(std::shared_ptr<client::Mailbox<T>> mailbox, std::shared_ptr<client::Threads> threads);
  Feed(Feed&& other) noexcept = default;
  Feed& operator=(Feed&& other) noexcept;
  ~Feed();

  /// Waits for the next item, or gives `operation_timeout`. With a timeout of zero it only looks.
  Outcome<T> next(Millis timeout = forever) const;

  /// The same, with a callback. A timeout or a cancellation loses no item. A second read at once is `bad_arguments`.
  Ticket submit_next(Callback<T> callback, Executor executor = {}, Millis timeout = forever) const;

  /// Calls `listener` with each item from here on, queued ones first, one at a time. Call it once, and then do not
  /// use `next`. Items that arrive later keep their place among the completions that go to the same executor.
  void listen(Callback<T> listener, Executor executor = {}) const;

  /// Ends the feed and drops what it holds; a waiting read gets `cancelled`. The listener is not called again: if it
  /// is running on another thread, this waits for it, so do not hold a lock that it takes.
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
