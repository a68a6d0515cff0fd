#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "member/state/acl.hpp"
#include "member/watch/output.hpp"
#include "wire/records.hpp"

namespace rookery::watch {

/// The part of a connected client that watches and streams work with.
struct Watcher {
  state::Caller caller;
  Output output;
  /// The number of the last event that matched. It keeps an event from going out twice when several watches match it.
  std::uint64_t last_event = 0;
  std::size_t watch_bytes = 0;
  /// The client has read /zookeeper/rookery, so an error at a bound may name that bound.
  bool knows_extensions = false;
  bool is_in_outbox = false;
  /// There was no room for an event. The connection must close before anything else is sent on it.
  bool has_lost_event = false;
};

/// The list of clients that have something new to send.
class Outbox {
 public:
  explicit Outbox(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Lists the watcher, to whose output the caller has just added `bytes`.
  void note(Watcher& watcher, std::size_t bytes = 0) {
    bytes_ += bytes;
    if (watcher.is_in_outbox) return;
    watcher.is_in_outbox = true;
    watchers_.push_back(&watcher);
  }

  void send(Watcher& watcher, std::string_view frame) {
    if (bytes_ > max_bytes_) [[unlikely]] {
      watcher.has_lost_event = true;
      return note(watcher);
    }
    watcher.output.append_frame(frame);
    note(watcher, frame.size());
  }

  /// The bytes that were added since the last `drain`.
  std::size_t bytes() const { return bytes_; }
  bool empty() const { return watchers_.empty(); }

  /// Calls `flush` for each listed watcher. If `flush` lists more watchers, it is called for those too.
  template <class Flush>
  void drain(Flush&& flush) {
    for (std::size_t next = 0; next < watchers_.size();) {
      Watcher& watcher = *watchers_[next++];
      watcher.is_in_outbox = false;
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

/// The memory that watches and streams may take, on each connection and on all connections together.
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

  /// After `take` has failed, the error that says which of the two bounds was reached.
  Error refusal() const { return refusal_; }

  void give_back(Watcher& watcher, std::size_t bytes) {
    ROOKERY_CHECK(bytes <= watcher.watch_bytes);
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
