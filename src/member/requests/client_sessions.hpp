#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>
#include <memory>

#include "member/requests/pipeline.hpp"

namespace rookery::member {

/// Owns the sessions of all connected clients. It gives them turns, flushes their output, and keeps all their buffers
/// together within maxBufferBytes.
class ClientSessions {
 public:
  using BySerial = absl::btree_map<std::uint64_t, std::unique_ptr<ClientSession>>;

  ClientSessions(Service& service, Pipeline& pipeline, replica::Replica& replica);

  ClientSession& open(Link& link, ClientInfo info);
  /// Takes back the client's input buffer. Its requests run now if `at_once`, and otherwise in `run_scheduled`.
  void receive(ClientSession& client, Buffer input, bool at_once);
  /// Whether the member is inside this client's `Link::send`. A flush is then about to look at the client's progress.
  bool is_sending_to(const ClientSession& client) const { return sending_to_ == &client; }

  /// Closes the connection that `session` has on this member, if any, and puts `client` in its place unless null.
  void assign(SessionId session, ClientSession* client);
  /// Closes the read-only sessions, which exist only while the member has no quorum.
  void close_local_sessions();
  void close_ensemble_sessions();
  /// Takes no more requests from the ensemble's sessions, while the member waits for its quorum to come back. A client
  /// loses its connection once it has too little of its timeout left to wait any longer.
  void suspend_sessions();
  void resume_sessions();
  bool has_suspended_sessions() const { return is_suspended_; }

  /// Gives turns to the clients that can go on without new input, for as long as `has_time` returns true.
  void run_scheduled(bool log_has_room, const std::function<bool()>& has_time);
  bool has_scheduled(bool log_has_room) const;
  void on_job_done();

  /// Hands the output of each client in the outbox to its transport, and releases the clients that have been closed.
  void flush();
  /// Enforces the time limits, and frees closed sessions. It must be called a few times a second.
  void sweep();

  /// Returns null unless the session is connected to this member.
  const ClientSession* find(SessionId session) const;
  /// Includes closed sessions until the next sweep after their last write has been applied.
  const BySerial& all() const { return all_; }

 private:
  using Queue = std::deque<ClientSession*>;

  bool is_suspended(const ClientSession& client) const;
  void close_if_suspended_too_long(ClientSession& client);
  void advance(ClientSession& client);
  void send(ClientSession& client);
  void release(ClientSession& client);
  void sweep(ClientSession& client, bool is_deadlocked);

  bool is_short_of_buffers() const { return held_bytes_ > service_.settings.max_buffer_bytes / 4 * 3; }
  bool are_buffers_deadlocked() const;
  void count_buffers(ClientSession& client);
  void make_room();
  void evict(Instant idle_before, std::size_t target_bytes);

  Service& service_;
  Pipeline& pipeline_;
  replica::Replica& replica_;

  BySerial all_;
  std::uint64_t last_serial_ = 0;
  absl::flat_hash_map<SessionId, ClientSession*> by_session_;
  const ClientSession* sending_to_ = nullptr;
  bool is_suspended_ = false;

  Queue runnable_;
  /// These clients go on even while buffers are short, because taking their writes frees their input.
  Queue awaiting_log_;
  Queue awaiting_buffers_;
  Queue awaiting_job_;
  /// Each of these clients waits to make one reply that is larger than the room left under maxBufferBytes.
  Queue awaiting_large_reply_;
  std::size_t largest_awaited_reply_ = 0;
  std::size_t held_bytes_ = 0;
};

}  // namespace rookery::member
