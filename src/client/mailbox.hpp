#pragma once

// The queue behind a Feed. The I/O thread pushes items, and one reader takes them. The queue's mutex is never held
// while an executor is called.

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/loop.hpp"
#include "rookery/callback.hpp"

namespace rookery::client {

/// The base class of every Mailbox<T>. It lets the engine end all mailboxes on close, whatever their item types.
class Endable {
 public:
  virtual ~Endable() = default;
  virtual void end(Error reason) = 0;
};

/// Any thread may call its functions. They are defined in feed.cpp.
template <class T>
class Mailbox : public Endable, public std::enable_shared_from_this<Mailbox<T>> {
 public:
  explicit Mailbox(std::shared_ptr<Loop> loop) : loop_(std::move(loop)) {}

  /// Called on the reader's thread when the reader has cancelled, or has freed enough space for a stream to get more
  /// credit. It must be set before the reader gets the mailbox.
  std::function<void()> wake_session = [] {};
  /// For a watch, the engine that made it. A request that sets the watch through another engine is refused.
  std::weak_ptr<const void> engine;

  /// `bytes` is the item's size on the wire, which a stream counts against its credit.
  void push(Outcome<T> outcome, std::size_t bytes = 0);
  void end(Error reason) override;
  bool has_ended() const;

  // These implement the functions of the same names in Feed.
  Ticket submit_next(Callback<T> callback, Executor executor, Millis timeout);
  void listen(Callback<T> callback, Executor executor);
  void cancel();
  std::size_t backlog() const;

 protected:
  struct Item {
    Outcome<T> outcome;
    std::size_t bytes = 0;
  };

  // Each kind of feed enforces its own size limit through these two hooks, which are called with `mutex_` held.

  /// Returns true to append `item` to `queued`. It may change `item`, or merge it into `queued` and return false.
  virtual bool admit(std::deque<Item>& /*queued*/, Item& /*item*/) { return true; }
  /// Called when the reader takes `item`. Returns true to have `wake_session` called.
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
  /// Held while the listener runs, so that `cancel` can wait for it. It is recursive because the listener may cancel.
  std::recursive_mutex calling_;
};

/// A list of weak references. Expired ones are removed each time that the list has doubled in size.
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
