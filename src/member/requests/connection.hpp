#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/host.hpp"
#include "member/replica/proposer.hpp"
#include "member/watch/catch_up.hpp"
#include "member/watch/watcher.hpp"

namespace rookery::member {

/// The figures that the four-letter words show.
struct Traffic {
  std::uint64_t received = 0;
  std::uint64_t sent = 0;
  std::uint64_t answered = 0;
  std::chrono::nanoseconds total_latency{};
  std::chrono::nanoseconds min_latency{};
  std::chrono::nanoseconds max_latency{};

  void note_answer(std::chrono::nanoseconds latency) {
    min_latency = answered++ == 0 ? latency : std::min(min_latency, latency);
    max_latency = std::max(max_latency, latency);
    total_latency += latency;
  }
};

struct Endpoint {
  std::string address;
  std::uint16_t port = 0;
};

struct Connection : watch::Watcher {
  enum class Phase : std::uint8_t {
    greeting,   ///< Its handshake has not come.
    attaching,  ///< Its handshake is on its way through the log.
    open,
    finishing,  ///< It takes no more requests, and closes once all are answered and sent.
    closed,
  };

  /// What keeps it from taking its next request.
  enum class Wait : std::uint8_t {
    input,
    replies,  ///< Its own: to be made, or to be sent.
    log,      ///< Room in it, which all connections share.
    buffers,  ///< Likewise.
    turn,     ///< Only that others must get theirs.
  };

  /// Keeps its output back, though its replies are made.
  struct Hold {
    Instant until;
    bool ends_with_settled_votes = false;  ///< Or sooner: once the votes have followed the roster.
  };

  std::uint64_t serial = 0;  ///< Counts this member's connections.
  Link* link = nullptr;      ///< Null once closed and released.
  Endpoint peer;
  Phase phase = Phase::greeting;
  Wait wait = Wait::input;
  bool is_receiving = false;
  bool is_scheduled = false;
  bool has_deferred = false;           ///< The Inspector has its last request, and the next waits for that answer.
  bool knows_read_only = false;        ///< Its handshake had that flag, so the reply must too.
  bool is_local = false;               ///< Its session is read-only, and known to no other member.
  bool is_sessionless = false;         ///< For HTTP, which sets this before the handshake. It can read, but not write.
  bool has_token = false;              ///< It has shown the admin token, which stands in for any required login.
  Zxid zxid_seen{};                    ///< By its handshake.
  Zxid made_at{};                      ///< For HTTP: the czxid that the node of its next write must have.
  std::unique_ptr<SaslExchange> sasl;  ///< While a login is under way.

  Instant confirmed;                ///< Its session will not expire within a timeout of this.
  bool has_new_reply = false;       ///< In `output`. It may leave only if `confirmed` is recent.
  std::uint64_t cleared_event = 0;  ///< The last event that may leave. A later one in `output` must be covered first.
  std::optional<Hold> hold;

  Buffer input;
  Instant input_arrived;  ///< Of every whole request in it, since no more is read while there is one.
  Buffer waiting;         ///< The unanswered requests, in order: writes on their way, and the reads behind them.
  std::size_t writes_in_flight = 0;
  std::size_t promised_bytes = 0;  ///< What answering `waiting` is expected to take.
  std::size_t largest_write = 0;   ///< Of those in flight. A read behind it may return that much.
  replica::Proposer::Seat seat;
  std::unique_ptr<watch::CatchUp> catch_up;
  std::int32_t catch_up_xid = 0;
  std::optional<Instant> first_catch_up_began;
  Instant heartbeat_due;  ///< While it catches up.

  struct Backup {
    LogIndex covers = 0;
    std::uint64_t next_page = 0;
    std::unique_ptr<SnapshotReader> reader;  ///< Null until a checkpoint that covers enough is saved.
  };
  std::optional<Backup> backup;

  std::size_t output_due = 0;  ///< The part of `output` that was added while there was room for it.
  std::size_t held_bytes = 0;  ///< As last counted against maxBufferBytes.
  Instant last_clear;          ///< When the client last had nothing of ours tied up.

  Now opened;
  Millis timeout{};
  Traffic traffic;
  struct {
    wire::OpCode op{};
    std::int32_t xid = -1;
    Zxid zxid{-1};
    std::int64_t unix_ms = 0;
    std::chrono::nanoseconds latency{};
  } last_answer;

  /// `output` holds a reply or an event that the session's lease does not cover yet.
  bool awaits_clearance() const { return has_new_reply || cleared_event != last_event; }
  bool is_closed() const { return phase == Phase::closed; }
};

}  // namespace rookery::member
