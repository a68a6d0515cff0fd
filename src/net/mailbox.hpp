#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "net/net.hpp"

namespace rookery::net {

/// Carries messages from one loop to another, in order and in batches. A batch is whatever the sender adds in one pass
/// of its loop. It costs one lock on each side, and a system call only if the receiver's thread is asleep.
///
/// Both loops may be the same one. A message is never delivered from inside `send`. The mailbox has no bound of its
/// own, so the sender must limit what it has under way.
template <class Message>
class Mailbox {
 public:
  /// `deliver` is called on the loop `to`. If Message has a function `prefetch`, that is called a few messages ahead.
  Mailbox(Loop& from, Loop& to, std::function<void(Message&)> deliver)
      : state_(std::make_shared<State>(from, to, std::move(deliver))) {}
  Mailbox(const Mailbox&) = delete;
  /// Drops the undelivered messages. Neither loop may be running on another thread, and `deliver` must not call this.
  ~Mailbox() = default;

  /// Only the thread of the loop `from` may call `send` and `flush`.
  void send(Message message) {
    State& state = *state_;
    state.gathered.push_back(std::move(message));
    if (state.is_flush_posted) return;
    state.is_flush_posted = true;
    state.later(state.from, &State::end_batch);
  }

  /// Lets the messages leave now, instead of after the work that is waiting on the sender's loop.
  void flush() { state_->flush(); }

 private:
  /// The receiving loop goes on to its other work after this much time, even if messages are left.
  static constexpr std::chrono::microseconds slice_time{500};
  /// The clock is read once for this many messages.
  static constexpr std::size_t group_size = 8;
  static constexpr std::size_t cache_line_bytes = 64;

  struct State : std::enable_shared_from_this<State> {
    State(Loop& sender, Loop& receiver, std::function<void(Message&)> receive)
        : from(sender), to(receiver), deliver(std::move(receive)) {}

    void later(Loop& loop, void (State::*step)()) {
      net::post(loop, [weak = this->weak_from_this(), step] {
        if (const std::shared_ptr<State> self = weak.lock()) std::invoke(step, *self);
      });
    }

    void end_batch() {
      is_flush_posted = false;
      flush();
    }

    void flush() {
      if (gathered.empty()) return;
      std::unique_lock lock(mutex);
      if (waiting.empty()) {
        waiting.swap(gathered);
      } else {
        std::ranges::move(gathered, std::back_inserter(waiting));
      }
      const bool must_wake = !is_receiver_busy;
      is_receiver_busy = true;
      lock.unlock();
      gathered.clear();
      if (must_wake) later(to, &State::deliver_slice);
    }

    void deliver_slice() {
      const Instant end = current_time() + slice_time;
      while (next < taken.size() || take_batch()) {
        const std::size_t group_end = std::min(next + group_size, taken.size());
        if constexpr (requires(const Message& message) { message.prefetch(); }) {
          const std::size_t ahead_end = std::min(group_end + group_size, taken.size());
          for (std::size_t ahead = next == 0 ? 0 : group_end; ahead < ahead_end; ++ahead) taken[ahead].prefetch();
        }
        for (; next < group_end; ++next) deliver(taken[next]);
        if (current_time() >= end) return later(to, &State::deliver_slice);
      }
    }

    bool take_batch() {
      taken.clear();
      next = 0;
      const std::scoped_lock lock(mutex);
      taken.swap(waiting);
      is_receiver_busy = !taken.empty();
      return is_receiver_busy;
    }

    Loop& from;
    Loop& to;
    const std::function<void(Message&)> deliver;

    // The three vectors are swapped, so a steady flow of messages allocates nothing.
    alignas(cache_line_bytes) std::vector<Message> gathered;  ///< This and the flag below are the sender's.
    bool is_flush_posted = false;

    alignas(cache_line_bytes) std::mutex mutex;  ///< Guards the two fields below.
    std::vector<Message> waiting;
    bool is_receiver_busy = false;  ///< The receiver will look at `waiting` again without being asked to.

    alignas(cache_line_bytes) std::vector<Message> taken;  ///< This and the index below are the receiver's.
    std::size_t next = 0;
  };

  std::shared_ptr<State> state_;
};

}  // namespace rookery::net
