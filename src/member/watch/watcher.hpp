#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "member/state/acl.hpp"
#include "wire/frame.hpp"
#include "wire/records.hpp"

namespace rookery::watch {

/// A connection, as far as watches and streams need to know it.
struct Watcher {
  state::Caller caller;
  Buffer output;
  std::uint64_t frames_sent = 0;
  std::uint64_t last_event = 0;  ///< So that an event goes out once, however many of its watches match.
  std::size_t watch_bytes = 0;
  bool knows_extensions = false;  ///< It has read /zookeeper/rookery, so a refusal at a bound may name the bound.
  bool listed = false;            ///< In the Outbox.
  bool overflowed = false;        ///< An event had no room: the connection must close before anything else is sent.
};

/// The connections that have something new to send.
class Outbox {
 public:
  explicit Outbox(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// For `bytes` that the caller has added to the watcher's output.
  void note(Watcher& watcher, std::size_t bytes = 0) {
    bytes_ += bytes;
    if (!std::exchange(watcher.listed, true)) watchers_.push_back(&watcher);
  }

  void send(Watcher& watcher, std::string_view frame) {
    if (bytes_ > max_bytes_) [[unlikely]] {
      watcher.overflowed = true;
      return note(watcher);
    }
    watcher.output.append(frame);
    ++watcher.frames_sent;
    note(watcher, frame.size());
  }

  /// Added since the last `drain`.
  std::size_t bytes() const { return bytes_; }
  bool empty() const { return watchers_.empty(); }

  /// `flush` may list more watchers; they are flushed too.
  template <class Flush>
  void drain(Flush&& flush) {
    for (std::size_t next = 0; next < watchers_.size();) {
      Watcher& watcher = *watchers_[next++];
      watcher.listed = false;
      flush(watcher);
    }
    watchers_.clear();
    bytes_ = 0;
  }

 private:
  std::vector<Watcher*> watchers_;
  std::size_t bytes_ = 0;
  std::size_t max_bytes_;
};

/// The memory that watches and streams may take, on each connection and on all together.
class Allowance {
 public:
  Allowance(std::size_t each, std::size_t all) : each_(each), left_(all) {}

  [[nodiscard]] bool take(Watcher& watcher, std::size_t bytes) {
    const bool is_over_own_share = watcher.watch_bytes + bytes > each_;
    if (is_over_own_share || bytes > left_) {
      refusal_ = is_over_own_share ? Error::connection_watches_full : Error::watches_full;
      return false;
    }
    left_ -= bytes;
    watcher.watch_bytes += bytes;
    return true;
  }

  /// Which of the two bounds the last `take` that failed has met.
  Error refusal() const { return refusal_; }

  void give_back(Watcher& watcher, std::size_t bytes) {
    left_ += bytes;
    watcher.watch_bytes -= bytes;
  }

 private:
  std::size_t each_;
  std::size_t left_;
  Error refusal_ = Error::watches_full;
};

inline void write_event(Buffer& out, Zxid zxid, EventType type, std::string_view path) {
  wire::write_frame(out, wire::ReplyHeader{wire::xid::event, zxid}, wire::WatchEvent{.type = type, .path = path});
}

}  // namespace rookery::watch
