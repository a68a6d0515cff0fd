#pragma once

#include <absl/container/node_hash_map.h>

#include <cstddef>
#include <deque>
#include <optional>

#include "member/requests/client_session.hpp"

namespace rookery::member {

/// Keeps the buffers of all clients together within maxBufferBytes, by making clients wait.
///
/// A quarter of the bound is divided among the connections, and a message that fits a connection's share never waits. A
/// larger message gets all its room at once, so that half-read requests cannot block each other. If there is no room,
/// the client stands in line, and the addresses in that line take turns.
class BufferBudget {
 public:
  explicit BufferBudget(Service& service) : service_(service), bound_(service.settings.max_buffer_bytes) {}

  void set_connection_count(std::size_t connections);
  /// Must be called after the client's buffers have changed.
  void count(ClientSession& client);
  std::size_t total() const { return held_ + service_.shared_values.bytes() + service_.outbox.unflushed_bytes(); }

  /// Whether any reply but a long one can be made without asking for room.
  bool is_plentiful() const { return total() <= bound_ / 4 && !has_waiters(); }
  /// The most that a transport may read at a time.
  std::size_t share() const { return share_; }
  std::size_t small_bytes() const { return std::min(share_, limits::small_message_bytes); }
  /// The member takes no more requests from a client whose unsent and expected replies add up to this much.
  std::size_t pause_bytes(const ClientSession& client) const;
  /// How much of a shared value, or of deferred events, is copied for one write to a socket.
  std::size_t piece_bytes() const;
  watch::EventSender::Room event_room() const;
  bool has_room_for_streams() const { return total() <= bound_ / 8 * 7; }
  /// Applying pauses while this many bytes of replies and events wait for a flush.
  std::size_t flush_bytes() const { return std::min(8 * limits::mib, bound_ / 8); }
  /// Whether the history is long enough to hold the events of a watcher that has fallen behind.
  bool can_defer_events() const;

  /// Whether the client may take `bytes` more now. If not, `enqueue` puts it in line for that much.
  bool admit(ClientSession& client, std::size_t bytes);
  void enqueue(ClientSession& client);
  /// Whether there is room for one of the waiting clients.
  bool can_call() { return find_callable(huge_) != nullptr || find_callable(large_) != nullptr; }
  /// Takes that client out of its line, or returns null. Its next `admit` succeeds, unless `end_call` comes first.
  ClientSession* call_next();
  void end_call() { called_ = nullptr; }

  /// How far the buffers must shrink, and for how long a client must have stalled to be closed for that.
  struct Shortage {
    std::size_t target_bytes;
    Millis stall_time;
  };
  std::optional<Shortage> shortage();

 private:
  /// The waiting clients of each address, and the order in which the addresses take turns.
  struct Lines {
    absl::node_hash_map<const watch::AddressUse*, Line<WaitHook>> by_address;
    std::deque<const watch::AddressUse*> order;
  };

  bool has_waiters() const { return !large_.order.empty() || !huge_.order.empty(); }
  bool is_huge(std::size_t bytes) const { return bytes > bound_ / 4; }
  bool fits(std::size_t bytes) const;
  bool is_fair(const ClientSession& client, std::size_t bytes);
  static ClientSession* first_of(Lines& lines);
  ClientSession* find_callable(Lines& lines);

  Service& service_;
  const std::size_t bound_;
  std::size_t share_ = Input::least_credit;
  std::size_t held_ = 0;
  std::size_t large_held_ = 0;  ///< The sum of the clients' `large_bytes`.
  std::size_t huge_held_ = 0;   ///< The same, for the clients whose `large_bytes` are huge.

  // A message of over a quarter of the bound has to wait until most others are gone. Such messages have their own line,
  // so that they do not hold up the others meanwhile.
  Lines large_;
  Lines huge_;
  const ClientSession* called_ = nullptr;
};

}  // namespace rookery::member
