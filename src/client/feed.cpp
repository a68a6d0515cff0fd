#include "rookery/feed.hpp"

#include "client/mailbox.hpp"
#include "rookery/status.hpp"
#include "rookery/stream.hpp"
#include "rookery/watch.hpp"

namespace rookery {
namespace client {

/// The consumer of a mailbox: either one pending read, or the listener.
template <class T>
struct Mailbox<T>::Reader final : Cancellable {
  Reader(std::weak_ptr<Mailbox> from, Callback<T> to, Executor on)
      : mailbox(std::move(from)), callback(std::move(to)), executor(std::move(on)) {}

  void cancel() override {
    if (const auto strong = mailbox.lock()) strong->give_up(this, Error::cancelled);
  }

  std::weak_ptr<Mailbox> mailbox;
  Callback<T> callback;
  Executor executor;
  Ticket timeout;
};

template <class T>
void Mailbox<T>::push(Outcome<T> outcome, std::size_t bytes) {
  std::unique_lock lock(mutex_);
  Item item{std::move(outcome), bytes};
  if (ended_ != Error::ok) return;
  const bool must_append = admit(items_, item);
  if (!must_append) return;
  items_.push_back(std::move(item));
  notify(lock);
}

template <class T>
void Mailbox<T>::end(Error reason) {
  std::unique_lock lock(mutex_);
  if (ended_ != Error::ok) return;
  ended_ = reason;
  notify(lock);
}

template <class T>
bool Mailbox<T>::has_ended() const {
  const std::lock_guard lock(mutex_);
  return ended_ != Error::ok;
}

template <class T>
std::size_t Mailbox<T>::backlog() const {
  const std::lock_guard lock(mutex_);
  return items_.size();
}

template <class T>
Ticket Mailbox<T>::submit_next(Callback<T> callback, Executor executor, Millis timeout) {
  const auto reader = std::make_shared<Reader>(this->weak_from_this(), std::move(callback), std::move(executor));
  std::unique_lock lock(mutex_);
  std::optional<Outcome<T>> ready = waiting_ || listener_ ? Outcome<T>{Error::bad_arguments} : take(lock);
  if (!ready && timeout > Millis(0)) {
    waiting_ = reader;
    if (timeout != forever) {
      reader->timeout = loop_->at(later(current_time(), timeout), [self = this->shared_from_this(), reader] {
        self->give_up(reader.get(), Error::operation_timeout);
      });
    }
    return Ticket(reader);
  }
  if (lock) lock.unlock();
  answer(*reader, std::move(ready).value_or(Outcome<T>{Error::operation_timeout}));
  return {};
}

template <class T>
void Mailbox<T>::listen(Callback<T> callback, Executor executor) {
  auto reader = std::make_shared<Reader>(this->weak_from_this(), std::move(callback), std::move(executor));
  std::unique_lock lock(mutex_);
  if (waiting_ || listener_) throw std::logic_error("a feed has one reader, and this one already has its own");
  if (ended_ == Error::cancelled) return;
  listener_ = std::move(reader);
  notify(lock, items_.size() + (ended_ == Error::ok ? 0 : 1));
}

template <class T>
void Mailbox<T>::cancel() {
  std::unique_lock lock(mutex_);
  const bool was_live = ended_ == Error::ok;
  ended_ = Error::cancelled;
  const std::shared_ptr<Reader> listener = std::exchange(listener_, nullptr);
  items_.clear();
  notify(lock);
  if (was_live) wake_session();
  const std::lock_guard wait_for_listener(calling_);
}

/// Returns the next item or, if the feed has ended and is empty, the reason why it ended. In both cases it releases
/// `lock`. Otherwise it returns nothing and keeps the lock.
template <class T>
std::optional<Outcome<T>> Mailbox<T>::take(std::unique_lock<std::mutex>& lock) {
  if (items_.empty() && ended_ == Error::ok) return std::nullopt;
  Item item{{ended_}};
  bool wake = false;
  if (!items_.empty()) {
    item = std::move(items_.front());
    items_.pop_front();
    wake = on_taken(item);
  }
  lock.unlock();
  if (wake) wake_session();
  return std::move(item.outcome);
}

template <class T>
void Mailbox<T>::answer(Reader& reader, Outcome<T> outcome) {
  reader.timeout.cancel();
  loop_->deliver(std::exchange(reader.executor, {}),
                 [callback = std::move(reader.callback), outcome = std::move(outcome)]() mutable {
                   callback(std::move(outcome));
                 });
}

template <class T>
void Mailbox<T>::give_up(const Reader* reader, Error reason) {
  std::unique_lock lock(mutex_);
  if (waiting_.get() != reader) return;
  const std::shared_ptr<Reader> waiting = std::exchange(waiting_, nullptr);
  lock.unlock();
  answer(*waiting, {reason});
}

/// Completes the pending read, or else schedules `times` calls of the listener. Releases `lock`.
template <class T>
void Mailbox<T>::notify(std::unique_lock<std::mutex>& lock, std::size_t times) {
  if (waiting_) {
    const std::shared_ptr<Reader> waiting = std::exchange(waiting_, nullptr);
    return answer(*waiting, take(lock).value());
  }
  const std::shared_ptr<Reader> listener = listener_;
  lock.unlock();
  // Each item gets its own task, so that events and replies reach the executor in the order in which they arrived.
  for (; listener && times > 0; --times) {
    loop_->deliver(listener->executor, [self = this->shared_from_this()] { self->call_listener(); });
  }
}

template <class T>
void Mailbox<T>::call_listener() {
  const std::lock_guard calling(calling_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Reader> listener = listener_;
  if (items_.empty()) listener_.reset();  // The feed has ended, and this last call gives the listener the reason.
  if (listener) listener->callback(take(lock).value());
}

template class Mailbox<Event>;
template class Mailbox<Batch>;
template class Mailbox<Status>;
template class Mailbox<Done>;

}  // namespace client

template <class T>
Feed<T>::Feed(std::shared_ptr<client::Mailbox<T>> mailbox, std::shared_ptr<client::Threads> threads)
    : threads_(std::move(threads)), mailbox_(std::move(mailbox)) {}

template <class T>
Feed<T>& Feed<T>::operator=(Feed&& other) noexcept {
  Feed old(std::move(other));
  std::swap(threads_, old.threads_);
  std::swap(mailbox_, old.mailbox_);
  return *this;
}

template <class T>
Feed<T>::~Feed() {
  cancel();
}

template <class T>
Outcome<T> Feed<T>::next(Millis timeout) const {
  return block_on<T>(
      [&](Callback<T> callback, Executor executor) { submit_next(std::move(callback), std::move(executor), timeout); });
}

template <class T>
Ticket Feed<T>::submit_next(Callback<T> callback, Executor executor, Millis timeout) const {
  if (const auto mailbox = mailbox_) return mailbox->submit_next(std::move(callback), std::move(executor), timeout);
  // An empty handle has no client, and so no callback thread.
  (executor ? executor : run_inline)([callback = std::move(callback)] { callback({Error::cancelled}); });
  return {};
}

template <class T>
void Feed<T>::listen(Callback<T> listener, Executor executor) const {
  if (const auto mailbox = mailbox_) mailbox->listen(std::move(listener), std::move(executor));
}

template <class T>
void Feed<T>::cancel() const {
  // The copy keeps the mailbox alive if a listener or a pending read owns this handle, and cancelling destroys it.
  if (const auto mailbox = mailbox_) mailbox->cancel();
}

template <class T>
std::size_t Feed<T>::backlog() const {
  return mailbox_ ? mailbox_->backlog() : 0;
}

template class Feed<Event>;
template class Feed<Batch>;
template class Feed<Status>;

}  // namespace rookery
