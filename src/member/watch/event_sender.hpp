#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "member/watch/watcher.hpp"

namespace rookery::watch {

/// Adds one watch event to the outputs of its watchers, within the bounds on memory.
///
/// Usually the event is encoded once and copied into each output. If a watcher is far behind, or the buffers are short,
/// the event of a persistent or recursive watch is deferred instead: the EventFeeder reads it from the history once the
/// socket has room. A one-shot watch's event is always copied. Its bytes count against maxWatchBytes until it is sent.
class EventSender {
 public:
  /// How much may be copied into the outputs.
  struct Room {
    std::size_t backlog_bytes = 0;    ///< For one watcher.
    std::size_t unflushed_bytes = 0;  ///< For all watchers together, until the next flush.
    std::size_t lone_bytes = 0;       ///< For one watcher, even once `unflushed_bytes` is used up.
    /// Beyond this many unflushed bytes, a one-shot event that does not fit the Allowance closes its connection.
    std::size_t most_unflushed_bytes = 0;
  };

  EventSender(Outbox& outbox, Allowance& allowance, SharedValues& values)
      : outbox_(outbox), allowance_(allowance), values_(values) {}

  void set_room(const Room& room) { room_ = room; }

  /// `place` is the event's place in the history. The path must stay valid until the next call.
  void begin_event(Zxid zxid, EventType type, std::string_view path, const EventRange& place) {
    event_ = {zxid, type, path, place};
    frame_.clear();
  }
  /// Must be called before the event is first sent. Most events have no watcher, and are never encoded.
  void encode() {
    if (frame_.empty()) write_event(frame_, event_.zxid, event_.type, event_.path);
  }
  /// Lets go of the event, so that it does not count against the buffers for longer than its watchers need it.
  void end_event() { shared_frame_.reset(); }

  /// `is_lasting` says that a persistent or recursive watch has matched.
  void send(Watcher& watcher, bool is_lasting) {
    const std::size_t backlog = watcher.output.backlog() + frame_.size();
    const bool has_room = outbox_.unflushed_bytes() < room_.unflushed_bytes || backlog <= room_.lone_bytes;
    if (!has_room || backlog > room_.backlog_bytes || watcher.output.is_behind()) [[unlikely]]
      return send_without_room(watcher, is_lasting);
    watcher.output.append_frame(frame_.view());
    outbox_.note(watcher, frame_.size());
  }

 private:
  struct Event {
    Zxid zxid{};
    EventType type{};
    std::string_view path;
    EventRange place;
  };

  void send_without_room(Watcher& watcher, bool is_lasting);

  Outbox& outbox_;
  Allowance& allowance_;
  SharedValues& values_;
  Room room_;
  Event event_;
  Buffer frame_;
  std::shared_ptr<const SharedValue> shared_frame_;
};

}  // namespace rookery::watch
