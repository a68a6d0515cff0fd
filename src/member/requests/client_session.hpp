#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/replica/replica.hpp"
#include "member/requests/backup.hpp"
#include "member/requests/input.hpp"
#include "member/requests/login.hpp"
#include "member/requests/request_queue.hpp"
#include "member/requests/set_watches.hpp"
#include "member/requests/wait.hpp"
#include "member/service.hpp"

namespace rookery::member {

class LongRead;

/// A client can stand in two lines at once: one of those who wait for a turn, and one of those who wait for something
/// else. It leaves them by itself when it is destroyed.
template <class Tag>
using LineHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
using TurnHook = LineHook<struct TurnTag>;
using WaitHook = LineHook<struct WaitTag>;

/// One connected client, as the core thread sees it: who the client is, the order of its requests, and whether its
/// session's lease allows a reply to leave. The socket belongs to a transport, behind a Link.
///
/// The ZooKeeper session itself is replicated state (state::Session). It outlives this object, which lasts for one
/// connection.
class ClientSession : public watch::Watcher, public TurnHook, public WaitHook {
 public:
  enum class Phase : std::uint8_t {
    awaiting_handshake,
    attaching,  ///< The command that opens or resumes the session is on its way through the log.
    open,
    finishing,  ///< No more requests are taken. The connection closes once all replies have been sent.
    closed,
  };

  /// What the client has said in its handshake.
  struct Handshake {
    Millis timeout{};  ///< Already brought within the server's bounds.
    Zxid last_zxid_seen{};
    bool has_read_only_flag = false;  ///< Old clients leave the flag out, and do not expect it in the reply.
  };

  /// The last reply, as the four-letter word `cons` shows it.
  struct LastReply {
    wire::OpCode op{};
    std::int32_t xid = -1;
    Zxid zxid{-1};
    std::int64_t unix_ms = 0;
    std::chrono::nanoseconds latency{};
  };

  ClientSession(Service& service, Host& host, replica::Replica& replica, std::uint64_t number, Link& link,
                ClientInfo info);
  ClientSession(const ClientSession&) = delete;
  ClientSession& operator=(const ClientSession&) = delete;
  ~ClientSession();

  // The handshake, and the end.

  Phase phase() const { return phase_; }
  bool is_closed() const { return phase_ == Phase::closed; }
  /// The client has a read-only session, which no other member knows.
  bool is_local() const { return is_local_; }
  const Handshake& handshake() const { return handshake_; }
  Millis timeout() const { return handshake_.timeout; }

  void on_handshake(const Handshake& handshake);
  void begin_attach();
  /// Sends the reply to the handshake. A zero `session` tells the client that its session has expired.
  void answer_handshake(SessionId session, std::string_view password, bool is_local = false);
  /// Takes no more requests, and closes the connection once the earlier ones are answered.
  void finish();
  /// Marks the session as closed. The socket is closed at the next flush. A `reason` is logged and counted.
  void close(std::string_view reason = {});
  /// Closes the session, and counts that it has reached `bound`.
  void close_at(Bound bound, std::string_view reason);

  // Replies.

  void reply(wire::RequestHeader header, Error error, std::string_view body = {},
             std::chrono::nanoseconds latency = {});
  /// Replies with a zxid other than the latest, as ZooKeeper does to logins. An error also ends the connection.
  void reply_with_zxid(wire::RequestHeader header, Zxid zxid, Error error, std::string_view body = {});
  /// Must be called for a reply that was written straight to `output`.
  void note_reply(wire::RequestHeader header, std::chrono::nanoseconds latency = {}) {
    require_confirmation();
    traffic_.note_answer(latency);
    service_.traffic.note_answer(latency);
    last_reply_ = {header.op, header.xid, service_.visible_zxid(), service_.now.unix_ms, latency};
  }
  /// Sends a reply to a ping that the member has not read, so that a stock client does not give up on it.
  void send_heartbeat();
  void count_requests(std::uint64_t count);

  const Traffic& traffic() const { return traffic_; }
  const LastReply& last_reply() const { return last_reply_; }
  void reset_traffic() { traffic_ = {}; }

  // The lease.

  /// Tells the leader that the client is alive.
  void note_sign_of_life();
  /// The leader has promised that the session will not expire within one timeout of `time`.
  void on_confirmed(Instant time);
  Instant confirmed_at() const { return confirmed_at_; }
  /// Lets the present output leave only after a recent confirmation, as any reply must.
  void require_confirmation() { has_uncleared_reply_ = true; }

  enum class Delay : std::uint8_t { fixed, unless_membership_settles };
  /// Keeps all output back until the given time.
  void delay_output(Instant until, Delay kind) { delay_ = {until, kind}; }
  /// Whether output is held back by something that ends without a call into the member, so that it must be polled.
  bool has_output_to_poll() const { return delay_.has_value() || cleared_event_ != last_event || has_leftover_; }

  // The transport.

  /// Lends the input buffer to the transport, unless the transport has it already.
  void ask_for_input(std::size_t most_credit);
  std::size_t max_frame_length() const;

  enum class Sending : std::uint8_t {
    idle,          ///< There is nothing to send, or the output waits for the transport or for the lease.
    goes_on,       ///< `send_output` can be called again at once.
    awaits_block,  ///< The next events are being read from the disk, in a background job.
  };
  /// Hands the next output to the transport, if the lease allows that and the socket can take more. Of shared values
  /// and deferred events it copies about `piece_bytes`.
  Sending send_output(std::size_t piece_bytes);
  void on_sent(Buffer rest);
  /// Closes the connection if its unsent events take too much memory, or are no longer in the history.
  void close_if_too_far_behind();
  /// Whether the client keeps the member from freeing a buffer: it has not read its output, or not finished a request.
  bool holds_up_buffer() const { return output.is_socket_full() || (input.is_lent() && !input.is_idle()); }

  // Background jobs.

  /// The client's present request stays in its input until `job` has run on another thread. It is then taken again.
  void await_job(replica::Resource resource, std::function<void()> job);
  bool awaits_job() const { return awaits_job_; }
  /// Whether a job has ended since the last call.
  bool take_job_done() { return std::exchange(is_job_done_, false); }

  // The end.

  /// Closes the link of a closed session, and frees the session's buffers.
  void release();
  bool is_released() const { return link_ == nullptr; }

  /// The memory that counts against maxBufferBytes, and the part of it that is in the output.
  std::size_t held_bytes() const;
  std::size_t held_output_bytes() const { return output.held_bytes() - std::min(output.held_bytes(), event_bytes); }
  void free_idle_buffers();

  const std::uint64_t serial;  ///< Counts this member's connections from 1.
  const Endpoint peer;
  const bool is_sessionless;
  const Now opened;

  Input input;
  RequestQueue queue;
  replica::Proposer::CallerSlot caller_slot;
  Login login;
  SetWatches set_watches;
  std::shared_ptr<BackupCursor> backup;
  std::optional<state::LargeCommand>
      large_write;                      ///< The copy of the first request in `input`, if that is a large write.
  std::unique_ptr<LongRead> long_read;  ///< The reply to the first request in `queue`, while it is being made.
  std::unique_ptr<WordAnswer> word;     ///< Null unless the answer to a four-letter word is being written.
  bool awaits_inquiry = false;          ///< The Inspector has the last request, and the next one waits for that answer.

  /// Only ClientSessions and BufferBudget use these, to share turns, the log and the buffers among the clients.
  struct Share {
    Wait wait = Wait::input;      ///< What the next request in the input waits for.
    Wait line = Wait::input;      ///< What the oldest request that has not run waits for, which may be a queued read.
    bool is_heavy = false;        ///< The client's last turn was long, so it waits behind the clients with short ones.
    std::int64_t log_credit = 0;  ///< Below zero after a write that was larger than the client's share of the log.
    std::size_t counted_bytes = 0;  ///< The session's buffers, as last counted against maxBufferBytes.
    std::size_t large_bytes = 0;    ///< The part of them that counts as large requests and replies.
    std::size_t wanted_bytes = 0;   ///< The buffer space that the client waits for.
    Instant last_progress;          ///< When the client last sent or read anything, or had nothing to send or read.
    Instant last_sent;
  } share;

 private:
  struct OutputDelay {
    Instant until;
    Delay kind = Delay::fixed;
  };

  bool awaits_clearance() const { return has_uncleared_reply_ || has_leftover_ || cleared_event_ != last_event; }
  bool is_delayed() const;
  bool clear_output();

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  Link* link_;
  Phase phase_ = Phase::awaiting_handshake;
  bool is_local_ = false;
  Handshake handshake_;

  // Output is "cleared" once the lease is known to cover it. See `clear_output`.
  bool has_uncleared_reply_ = false;
  bool has_leftover_ = false;        ///< Output that was cleared earlier has not left, so it must be cleared again.
  std::uint64_t cleared_event_ = 0;  ///< The number of the last event that may leave.
  Instant confirmed_at_;
  std::optional<OutputDelay> delay_;

  bool awaits_job_ = false;
  bool is_job_done_ = false;
  std::shared_ptr<ClientSession*>
      self_;  ///< A job's `done` holds a weak pointer to this, since the client may be gone.

  Traffic traffic_;
  LastReply last_reply_;
};

template <class Hook>
using Line = boost::intrusive::list<ClientSession, boost::intrusive::base_hook<Hook>,
                                    boost::intrusive::constant_time_size<false>>;

}  // namespace rookery::member
