#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "simulation/client_view.hpp"
#include "simulation/timeline.hpp"

namespace rookery::test {

/// Whether requests with this code change the tree. Only the codes that the simulation's clients send are known.
bool changes_tree(wire::OpCode op);

/// Reads the bytes that one client sends and receives, and checks what the members promise to every ZooKeeper client.
///
/// The shipped client would hide some faults of a member. It ignores an event for which it has no watch, it reconnects
/// after a reply that is out of order, and it gives up on a silent member sooner than stock clients do.
class Wiretap {
 public:
  Wiretap(const Timeline& timeline, Oracle& oracle, std::string client, Millis timeout)
      : timeline_(timeline), oracle_(oracle), client_(std::move(client)), timeout_(timeout) {}

  /// The bytes that follow belong to a new connection.
  void on_dial();
  void on_sent(std::string_view bytes);
  void on_received(std::string_view bytes);
  /// Must be called when any session expires.
  void on_expiry(SessionId session);

  /// When a stock client would give up the present connection. Empty until the member has granted a session on it.
  std::optional<Instant> stock_client_gives_up_at() const;

  Duration longest_wait{};        ///< From a request to its reply.
  std::size_t expiries_told = 0;  ///< How often a member has answered a handshake with "expired".

 private:
  struct Pending {
    wire::RequestHeader header;
    Instant sent;
    const Oracle::Write* write = nullptr;
    std::string read_path;  ///< Of a getData, as are the next two.
    bool sets_watch = false;
    Zxid least_zxid{};     ///< What was committed when the last sync before the read was sent.
    Zxid watches_since{};  ///< Of a setWatches.
  };

  struct Connection {
    std::uint64_t number = 0;
    Buffer sent;      ///< The start of a frame that is not whole yet.
    Buffer received;  ///< Likewise.
    SessionId session{};
    std::optional<ClientView> view;  ///< Empty until the client has sent its handshake.
    bool has_session = false;        ///< Whether the member has granted `session`.
    std::deque<Pending> pending;
    Zxid committed_at_sync{};
  };

  void note_handshake(wire::Reader frame);
  void note_request(wire::Reader frame);
  void check_handshake_reply(wire::Reader frame);
  void check_message(wire::Reader frame);
  void check_reply(const Message& reply);
  void check_write(const Oracle::Write& write, const Message& reply) const;
  void note_contact() { last_contact_[connection_->session] = timeline_.now(); }
  bool is_alive(SessionId session) const { return oracle_.machine().find_session(session) != nullptr; }
  /// Stock clients give up after two thirds of the timeout without a reply or an event.
  Duration stock_read_timeout() const { return timeout_ * 2 / 3; }

  const Timeline& timeline_;
  Oracle& oracle_;
  std::string client_;
  Millis timeout_;

  std::optional<Connection> connection_;
  std::map<SessionId, Instant> last_contact_;  ///< For each session of the client, when a reply or event last came.
};

}  // namespace rookery::test
