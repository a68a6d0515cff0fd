#pragma once

#include <optional>
#include <string_view>

#include "client/inspect.hpp"
#include "client/replies.hpp"
#include "client/requests.hpp"
#include "server/http/site.hpp"
#include "server/http/task.hpp"

namespace rookery::http {

/// A client's connection to the member, without the socket. HTTP does all its work through these, in the wire
/// protocol, so that ACLs, required logins, bounds and the audit log cannot differ between the two.
///
/// Its functions throw Exception once the member has closed it.
class Channel final : member::Link {
 public:
  enum class Kind {
    reads,        ///< Has no session, so it costs no log entry and no lease.
    stale_reads,  ///< The same, and accepts a member in read-only mode.
    writes,       ///< Has a session, as every write in the log must.
  };

  /// Valid until the channel is used again, or its request sleeps.
  struct Frame {
    wire::ReplyHeader header;
    std::string_view body;
    std::size_t size = 0;
  };

  Channel(Site& site, const Peer& peer, Waiter& waiter, Kind kind);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  Task<Done> open(const std::optional<Credentials>& login);

  template <class Op>
  Task<Outcome<typename Op::Reply>> call(const Op& operation) {
    const client::Chroot root;
    client::Request request = encode(operation, root);
    if (request.refusal != Error::ok) co_return {request.refusal};
    Task<Frame> replying = exchange(request.frame, request.is_write);
    std::string().swap(request.frame);  // The member has its own copy by now.
    const Frame reply = co_await replying;
    const client::Answer answer{.error = reply.header.error, .zxid = reply.header.zxid, .body = reply.body};
    co_return client::decode_reply<typename Op::Reply>(request, answer, root);
  }

  /// Sends a request and waits for its reply.
  Task<Frame> exchange(std::string_view request, bool is_write = false);
  void post(std::string_view request);
  /// Has the next write fail unless its node has that czxid; with 0 it may have any.
  void expect_made_at(Zxid czxid) {
    if (connection_ != nullptr) connection_->made_at = czxid;
  }
  /// Waits for the next batch of a stream, and passes over replies.
  Task<Frame> next_batch();
  /// Whether a watch has fired since the last call.
  bool take_event();

  Kind kind() const { return kind_; }
  bool is_open() const { return connection_ != nullptr && connection_->phase == member::Connection::Phase::open; }
  /// These two need an open channel.
  bool has_token() const { return connection_->has_token; }
  bool is_super_user() const;

  /// Frees what it can, which ends the life of any frame.
  void tidy();
  std::size_t held_bytes() const { return inbox_.capacity(); }

 private:
  /// With one request at a time there is no need to hold any back.
  void receive() override {}
  std::size_t send(std::string_view bytes) override;
  void close() override;
  std::string certified_subject() const override { return peer_.certified_subject; }

  /// Any but a watch's event. `loss` is what to throw if none can come.
  std::optional<Frame> take_frame(Error loss);

  Site& site_;
  const Peer& peer_;
  Waiter& waiter_;
  Kind kind_;
  Buffer inbox_;
  bool has_event_ = false;
  member::Connection* connection_ = nullptr;
};

}  // namespace rookery::http
