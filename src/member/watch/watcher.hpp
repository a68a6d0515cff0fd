#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>

#include "member/state/acl.hpp"
#include "member/watch/address_use.hpp"
#include "member/watch/output.hpp"
#include "member/watch/watch_journal.hpp"
#include "wire/records.hpp"

namespace rookery::watch {

/// The part of a connected client that watches and streams work with.
struct Watcher {
  /// The number of the last event that matched. It keeps an event from going out twice when several watches match it.
  std::uint64_t last_event = 0;
  std::size_t unflushed_bytes = 0;  ///< What has been added to the output since it was last flushed.
  bool is_in_outbox = false;
  bool is_urgent = false;  ///< The watcher is in the outbox's list of those with replies.
  /// There was no room for an event. The connection must close before anything else is sent on it.
  bool has_lost_event = false;
  /// The client has read /zookeeper/rookery, so an error at a bound may name that bound.
  bool knows_extensions = false;
  Output output;
  state::Caller caller;

  std::shared_ptr<AddressUse> address = std::make_shared<AddressUse>();
  std::size_t watch_bytes = 0;
  /// The part of `watch_bytes` that pays for the unsent events of one-shot watches.
  std::size_t event_bytes = 0;
  std::unique_ptr<WatchJournal> journal;  ///< Null unless the watcher has changed its watches while it was behind.
};

/// The clients that have something new to send. Those with replies have a list of their own, so that they do not wait
/// behind thousands of watchers.
class Outbox {
 public:
  /// Lists the watcher, to whose output the caller has just added `bytes`.
  void note(Watcher& watcher, std::size_t bytes = 0) {
    count(watcher, bytes);
    if (watcher.is_in_outbox) return;
    watcher.is_in_outbox = true;
    others_.push_back(&watcher);
  }
  void note_urgent(Watcher& watcher, std::size_t bytes = 0) {
    count(watcher, bytes);
    if (watcher.is_urgent) return;
    watcher.is_urgent = true;
    urgent_.push_back(&watcher);
  }

  /// Each of these takes the first watcher from its list. It returns null if the list is empty.
  Watcher* take_urgent() { return take(urgent_, &Watcher::is_urgent); }
  Watcher* take_other() { return take(others_, &Watcher::is_in_outbox); }
  bool empty() const { return urgent_.empty() && others_.empty(); }

  void begin_flush() { bytes_ = 0; }
  void on_flushed(Watcher& watcher) { unflushed_bytes_ -= std::exchange(watcher.unflushed_bytes, 0); }
  /// The bytes that were added since the last flush began.
  std::size_t bytes() const { return bytes_; }
  /// The bytes that no flush has got to yet. They are not counted against maxBufferBytes until one does.
  std::size_t unflushed_bytes() const { return unflushed_bytes_; }

 private:
  void count(Watcher& watcher, std::size_t bytes) {
    bytes_ += bytes;
    unflushed_bytes_ += bytes;
    watcher.unflushed_bytes += bytes;
  }
  static Watcher* take(std::deque<Watcher*>& list, bool Watcher::* is_listed) {
    if (list.empty()) return nullptr;
    Watcher* const watcher = list.front();
    list.pop_front();
    watcher->*is_listed = false;
    return watcher;
  }

  std::deque<Watcher*> urgent_;
  std::deque<Watcher*> others_;
  std::size_t bytes_ = 0;
  std::size_t unflushed_bytes_ = 0;
};

/// The memory that watches and streams may take: on each connection, at each address, and in all.
class Allowance {
 public:
  Allowance(std::size_t each, std::size_t all) : each_(each), left_(all) {}

  [[nodiscard]] bool take(Watcher& watcher, std::size_t bytes) {
    const bool is_over_own_share = watcher.watch_bytes + bytes > each_;
    if (is_over_own_share || bytes > left_ || !is_within_share(watcher.address->watch_bytes, left_ - bytes)) {
      refusal_ = is_over_own_share ? Error::connection_watches_full : Error::watches_full;
      return false;
    }
    left_ -= bytes;
    watcher.watch_bytes += bytes;
    watcher.address->watch_bytes += bytes;
    return true;
  }

  /// After `take` has failed, the error that says which of the two bounds was reached.
  Error refusal() const { return refusal_; }

  void give_back(Watcher& watcher, std::size_t bytes) {
    ROOKERY_CHECK(bytes <= watcher.watch_bytes);
    left_ += bytes;
    watcher.watch_bytes -= bytes;
    watcher.address->watch_bytes -= bytes;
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
