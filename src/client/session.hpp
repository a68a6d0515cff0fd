#pragma once

// The client's side of the protocol, without I/O: it takes calls, bytes and the time, and gives bytes and completions.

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
  /// How far the connection has come.
  enum class Phase {
    down,
    dialling,
    handshake,
    logging_in,  ///< Credentials are on their way, and the question what the server can do.
    open,
    ended,  ///< For good.
  };

  Session(Options options, const Chroot& chroot, SharedStatus& shared_status, Instant now);

  /// When this turns `down` or `ended`, the socket must go.
  Phase phase() const { return phase_; }
  /// Whether the last connection got past its greeting and answered something.
  bool was_of_use() const { return was_of_use_; }

  // From the user.
  void submit(std::shared_ptr<Call> call);
  void cancel(Call& call, Instant now) { pipeline_.withdraw(call, Error::cancelled, status_.generation, now); }
  void cancel_watch(const std::shared_ptr<WatchBox>& box) { watches_.cancel(box); }
  void review_stream(std::uint64_t id) { streams_.review(id); }
  void close(Instant now);
  /// Once ended: why the server did not confirm the session's end, or ok.
  Error close_result() const { return close_result_; }

  // From the network.
  void dial(const Address& server, Instant give_up_at);
  /// Who the server that was dialled must prove to be.
  const std::string& server_name() const { return server_name_; }
  void connected(Instant now);
  void receive(Buffer& input, Instant now);
  void disconnect(std::string_view problem, Instant now);
  /// What to write. It is topped up only while it is short, so that the calls behind it can still be withdrawn.
  Buffer& output(Instant now);

  // From the clock.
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
  Instant state_since_;  ///< The board converts this to `Status::since`, which is on the users' clock.
  Pipeline pipeline_;
  WatchTable watches_;
  StreamTable streams_;
  std::vector<std::string> auth_frames_;

  Phase phase_ = Phase::down;
  std::string server_name_;
  std::optional<Login> login_;  ///< Set from the handshake until the connection ends.
  bool was_of_use_ = false;
  Instant give_up_at_;  ///< On an attempt that has no handshake by then.
  Instant last_sent_;
  std::size_t to_skip_ = 0;  ///< The rest of a reply that is too large.

  /// When the last request that was answered had been sent. The server saw the session alive no earlier, whereas
  /// the time at which bytes arrive says nothing: they may have been under way for long, or be events.
  std::optional<Instant> alive_at_;

  Zxid last_zxid_{};  ///< The highest seen: a server that is behind it must refuse us.
  /// The watches have heard everything up to here. It stands still while they are being restored, when replies and
  /// live events run ahead of the catch-up, so that another cut makes the catch-up start over.
  Zxid watch_zxid_{};
  std::size_t unanswered_set_watches_ = 0;  ///< Unanswered set_watches requests.
  Instant restoring_since_;

  Instant close_by_ = never;
  bool sent_close_ = false;
  Error close_result_ = Error::ok;
};

}  // namespace rookery::client
