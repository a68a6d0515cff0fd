#pragma once

#include <optional>
#include <string_view>

#include "client/inspect.hpp"
#include "client/replies.hpp"
#include "client/requests.hpp"
#include "server/http/site.hpp"
#include "server/http/waiter.hpp"

namespace rookery::http {

/// A connection to the member inside the process, with no socket. HTTP does all its work through channels, in the wire
/// protocol. So ACLs, required logins, bounds and the audit log are the same for HTTP as for ZooKeeper's clients.
///
/// The functions throw Exception once the member has closed the channel.
class Channel final : member::Link {
 public:
  enum class Kind {
    reads,        ///< Has no session, so it costs no log entry and no lease.
    stale_reads,  ///< The same, and accepts a member in read-only mode.
    writes,       ///< Has a session, as every write in the log must.
  };

  /// Valid until the channel is used again, or the HTTP request's coroutine suspends.
  struct Frame {
    wire::ReplyHeader header;
    std::string_view body;
    std::size_t size = 0;
  };

  Channel(Site& site, const Peer& peer, Waiter& waiter, Kind kind);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  Coroutine<Done> open(const std::optional<Credentials>& login);

  template <class Op>
  Coroutine<Outcome<typename Op::Reply>> call(const Op& operation) {
    return call_encoded<typename Op::Reply>(encode(operation, client::Chroot()));
  }

  template <class Reply>
  Coroutine<Outcome<Reply>> call_encoded(client::Request request) {
    const client::Chroot root;
    if (request.refusal != Error::ok) co_return {request.refusal};
    Coroutine<Frame> replying = exchange(request.frame, request.is_write);
    std::string().swap(request.frame);  // The member has its own copy by now.
    const Frame reply = co_await replying;
    const client::Answer answer{.error = reply.header.error, .zxid = reply.header.zxid, .body = reply.body};
    co_return client::decode_reply<Reply>(request, answer, root);
  }

  /// Sends a request and waits for its reply.
  Coroutine<Frame> exchange(std::string_view request, bool is_write = false);
  void post(std::string_view request);
  /// Waits for the next batch of a stream, and passes over replies.
  Coroutine<Frame> next_batch();
  /// Whether a watch has fired since the last call.
  bool take_event();

  Kind kind() const { return kind_; }
  bool is_open() const { return session_ != nullptr && session_->phase() == member::ClientSession::Phase::open; }
  /// These two need an open channel.
  bool has_token() const { return session_->login.has_token; }
  bool is_super_user() const;

  /// Frees the inbox if it is empty. No Frame is valid afterwards.
  void tidy();
  std::size_t held_bytes() const { return inbox_.capacity() + unsent_.capacity(); }

 private:
  void receive(member::LentInput input) override;
  void send(Buffer output, Instant deadline) override;
  void close() override;
  void deliver();

  /// Returns the next frame that is not a watch's event, if one has come. Throws `loss` if the channel is closed.
  std::optional<Frame> take_frame(Error loss);

  Site& site_;
  const Peer& peer_;
  Waiter& waiter_;
  Kind kind_;
  Buffer unsent_;  ///< Requests that wait until the member asks for input.
  bool is_asked_for_input_ = false;
  Buffer inbox_;
  bool has_refused_output_ = false;  ///< A large reply had no room, so the member holds it.
  bool has_event_ = false;
  member::ClientSession* session_ = nullptr;
};

}  // namespace rookery::http
