#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "member/member.hpp"
#include "simulation/timeline.hpp"

namespace rookery::test {

class Ensemble;
class Node;

/// One client's socket, and the member's transport that serves it.
///
/// Most transports behave as if they ran on an I/O thread. Each call between the transport and the member's
/// ClientSession is then a hand-off that takes a seeded time, and the hand-offs in one direction keep their order. The
/// other transports behave as if they ran on the core thread. Either kind may read and write in small pieces.
///
/// A pause of the member holds back the calls into the member, and the transport's writes. A transport on an I/O thread
/// does not write output whose deadline has passed meanwhile.
class Transport final : private member::Link, public std::enable_shared_from_this<Transport> {
 public:
  /// The client's end of the socket. It is never called from inside a call of the client or of the member.
  class Client {
   public:
    virtual void on_received(std::string_view bytes) = 0;
    virtual void on_closed() = 0;

   protected:
    ~Client() = default;
  };

  Transport(Ensemble& ensemble, Node& node, Client& client, std::uint64_t seed);

  // The client's calls.

  /// If the member is not running, the connection closes.
  void connect();
  void write(std::string_view bytes);
  /// The client is not called again. The transport sees the socket close after `unnoticed`.
  void hang_up(Duration unnoticed);

  /// The member's process has ended.
  void on_crash();

  Node& node() const { return node_; }
  /// Whether the member still has the link.
  bool is_open() const { return is_link_open_; }

 private:
  // The member's calls.
  void receive(member::LentInput input) override;
  void send(Buffer output, Instant deadline) override;
  void close() override;

  // The transport's own work.
  void read_socket();
  void write_socket(const std::shared_ptr<Buffer>& output, Instant deadline);
  void close_socket();

  /// Runs `action` after a hand-off, unless the socket has closed by then.
  void to_transport(Timeline::Action action);
  /// Runs `call` after a hand-off, unless the member has closed the link by then.
  void to_member(Timeline::Action call);
  void to_client(std::function<void(Client&)> call);
  /// Picks when a hand-off arrives that starts now, and must not overtake the one that arrives at `previous`.
  Instant pick_arrival(Instant previous);

  Ensemble& ensemble_;
  Timeline& timeline_;
  Node& node_;
  Client* client_;  ///< Null once the client has hung up.
  Dice dice_;
  bool is_on_core_thread_;
  std::size_t most_bytes_per_read_;
  unsigned partial_write_percent_;

  Instant last_arrival_at_transport_;
  Instant last_arrival_at_member_;

  // The core thread's side.
  member::ClientSession* session_ = nullptr;
  bool is_link_open_ = true;
  bool is_inside_send_ = false;

  // The transport's side. The input is null while the member has it, and during a hand-off.
  bool is_socket_open_ = true;
  Buffer unread_;  ///< What the client has written and the transport has not read.
  std::shared_ptr<member::LentInput> input_;
};

}  // namespace rookery::test
