#pragma once

// The client's side of the ZooKeeper protocol. It does no I/O: it takes calls, received bytes and the time, and it
// produces bytes to send and completed calls. Use it from one thread. Engine drives it over a real socket.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/login.hpp"
#include "client/pipeline.hpp"
#include "client/shared_status.hpp"

namespace rookery::client {

class Session {
 public:
  /// The state of the current connection. The session itself outlives its connections.
  enum class Phase {
    down,        ///< There is no connection.
    dialling,    ///< TCP, and TLS if it is used, are connecting.
    handshake,   ///< The connect request has been sent.
    logging_in,  ///< The login and the read of the server's features are in flight.
    open,        ///< The user's calls are being sent.
    ended,       ///< The client is closed, and will not connect again.
  };

  Session(Options options, const Chroot& chroot, SharedStatus& shared_status, Instant now);

  /// The caller must close the socket when the phase becomes `down` or `ended`.
  Phase phase() const { return phase_; }
  /// Whether the latest connection answered a request after it had logged in and restored its watches.
  bool was_of_use() const { return was_of_use_; }

  // The user's actions.

  void submit(std::shared_ptr<Call> call);
  void cancel(Call& call, Instant now) { pipeline_.withdraw(call, Error::cancelled, status_.generation, now); }
  void cancel_watch(const std::shared_ptr<WatchBox>& box) { watches_.cancel(box); }
  /// The stream's reader has freed buffer space, or has cancelled.
  void review_stream(std::uint64_t id) { streams_.review(id); }
  /// Closes the session after the calls submitted so far. The phase becomes `ended` within `close_timeout`.
  void close(Instant now);
  /// In the phase `ended`: `ok` if the server confirmed the end of the session, and otherwise an error.
  Error close_result() const { return close_result_; }

  // The network's events.

  /// The caller has begun to connect to `server`. The attempt fails unless the handshake is done by `give_up_at`.
  void dial(const Address& server, Instant give_up_at);
  /// The host name that the dialled server must prove, by its certificate or its Kerberos principal.
  const std::string& server_name() const { return server_name_; }
  void connected(Instant now);
  /// Consumes the frames in `input`, and leaves an incomplete one there.
  void receive(Buffer& input, Instant now);
  void disconnect(std::string_view problem, Instant now);
  /// Returns the bytes to send, from which the caller consumes what it has written. Calls are added only while the
  /// buffer holds less than 128 KiB, so that the calls behind them can still be cancelled without being sent.
  Buffer& output(Instant now);

  /// Applies the timeouts. Call it no later than the time that `next_tick` returns.
  void tick(Instant now);
  Instant next_tick() const;

 private:
  void send(std::string_view frame, SentRequest sent, Instant now);
  void send_calls(Instant now);

  std::size_t receive_frame(std::string_view bytes, Instant now);
  void on_handshake(wire::Reader reply, Instant now);
  void continue_login(const Login::Step& step, Error error, Instant now);
  void end_unauthenticated(Error error, Instant now);
  void ask_for_features(Instant now);
  void on_event(const wire::ReplyHeader& header, wire::Reader body, Instant now);
  void on_batch(const wire::ReplyHeader& header, wire::Reader body, std::size_t frame_bytes, Instant now);
  void on_reply(const wire::ReplyHeader& header, std::optional<std::string_view> body, Instant now);
  void on_internal_reply(const SentRequest& sent, const Answer& answer, Instant now);
  void on_user_reply(Call& call, Answer answer, bool was_skipped);
  void note_watch(const Call& call, const Answer& answer, bool is_wanted);
  void open(Features features, Instant now);
  void note_answered(Instant sent);

  void enter(State state, Instant now);
  void drop_connection(Error cause);
  void expire(std::string problem, Instant now);
  void end(Error cause, Error result, Instant now);

  bool has_connection() const { return phase_ == Phase::logging_in || phase_ == Phase::open; }
  Instant ping_at() const;
  Instant disconnect_at() const;
  Instant expire_at() const;

  const Options options_;
  SharedStatus& shared_status_;
  Status status_;
  Instant state_since_;  ///< When the state began. SharedStatus converts this to the clock of `Status::since`.
  Pipeline pipeline_;
  WatchTable watches_;
  StreamTable streams_;
  /// The `auth` requests for each new connection: those from the options, and each AddAuth that was accepted.
  std::vector<std::string> auth_frames_;

  Phase phase_ = Phase::down;
  std::string server_name_;
  std::optional<Login> login_;  ///< Set from the handshake until the connection ends.
  bool was_of_use_ = false;
  Instant give_up_at_;  ///< The deadline for the current attempt to finish its handshake.
  Instant last_sent_;
  /// How many bytes of the frame that was just handled must still be discarded from the input.
  std::size_t to_skip_ = 0;

  /// When the latest answered request was sent. The server must have seen the session alive at or after this time, so
  /// the deadlines for suspension and expiry count from it. The time at which bytes arrive proves nothing: they may
  /// have been delayed, or be events that the server sends without hearing from the client.
  std::optional<Instant> alive_at_;

  Zxid last_zxid_{};  ///< The highest zxid seen. A server that is behind this zxid must refuse the connection.
  /// The watches have received every event up to this zxid, and set_watches asks for the events after it. It does not
  /// advance while watches are being restored, because replies and live events can then overtake the missed events. If
  /// the connection breaks again, the catch-up therefore starts over.
  Zxid watch_zxid_{};
  std::size_t unanswered_set_watches_ = 0;
  /// When this connection's first set_watches request was sent.
  Instant restoring_since_;

  Instant close_by_ = never;
  bool sent_close_ = false;
  Error close_result_ = Error::ok;
};

}  // namespace rookery::client
