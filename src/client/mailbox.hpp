#pragma once

// What is behind a Feed: the I/O thread pushes, and the reader takes. No lock is held while an executor is called.

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/loop.hpp"
#include "rookery/callback.hpp"

namespace rookery::client {

/// Anything that must hear that its client has closed.
class Endable {
 public:
  virtual ~Endable() = default;
  virtual void end(Error reason) = 0;
};

/// feed.cpp has the definitions.
template <class T>
class Mailbox : public Endable, public std::enable_shared_from_this<Mailbox<T>> {
 public:
  explicit Mailbox(std::shared_ptr<Loop> loop) : loop_(std::move(loop)) {}

  /// Called on the reader's thread when the session should look at the mailbox. Set before the reader has it.
  std::function<void()> wake_session = [] {};
  /// Of a watch: the engine that made it, and that alone may set it.
  std::weak_ptr<const void> engine;

  void push(Outcome<T> outcome, std::size_t bytes = 0);
  void end(Error reason) override;
  bool has_ended() const;

  // As in Feed.
  Ticket submit_next(Callback<T> callback, Executor executor, Millis timeout);
  void listen(Callback<T> callback, Executor executor);
  void cancel();
  std::size_t backlog() const;

 protected:
  struct Item {
    Outcome<T> outcome;
    std::size_t bytes = 0;
  };

  // Each kind of feed keeps its own bound through these, which are called under `mutex_`.

  /// Whether `item`, which it may change, goes behind `queued`.
  virtual bool admit(std::deque<Item>& /*queued*/, Item& /*item*/) { return true; }
  /// The reader has got `item`. Whether the session should be woken.
  virtual bool on_taken(const Item& /*item*/) { return false; }

  mutable std::mutex mutex_;

 private:
  struct Reader;

  std::optional<Outcome<T>> take(std::unique_lock<std::mutex>& lock);
  void answer(Reader& reader, Outcome<T> outcome);
  void give_up(const Reader* reader, Error reason);
  void notify(std::unique_lock<std::mutex>& lock, std::size_t times = 1);
  void call_listener();

  std::shared_ptr<Loop> loop_;
  std::deque<Item> items_;
  Error ended_ = Error::ok;
  std::shared_ptr<Reader> waiting_;
  std::shared_ptr<Reader> listener_;
  std::recursive_mutex calling_;  ///< Held while the listener runs, which may itself cancel.
};

/// Weak references to handles that come and go. The dead are swept out each time that the list has doubled.
template <class T>
class WeakList {
 public:
  void add(std::weak_ptr<T> member) {
    if (members_.size() >= sweep_at_) {
      std::erase_if(members_, [](const std::weak_ptr<T>& old) { return old.expired(); });
      sweep_at_ = 2 * members_.size() + 1;
    }
    members_.push_back(std::move(member));
  }

  std::vector<std::shared_ptr<T>> alive() const {
    std::vector<std::shared_ptr<T>> found;
    for (const std::weak_ptr<T>& member : members_) {
      if (auto strong = member.lock()) found.push_back(std::move(strong));
    }
    return found;
  }

 private:
  std::vector<std::weak_ptr<T>> members_;
  std::size_t sweep_at_ = 0;
};

}  // namespace rookery::client
