#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "member/replica/peer_network.hpp"
#include "server/config/config.hpp"

namespace boost::asio {
class io_context;
}

namespace rookery::server {

/// The links to the other members, over TCP.
///
/// Members are expected to send something on each link every 100 ms: one that is silent for 5 s is closed.
class PeerLinks final : public replica::PeerNetwork {
 public:
  /// For each member `on_up` and `on_down` alternate, and messages come only between them.
  struct Handlers {
    std::function<void(MemberId)> on_up;
    std::function<void(MemberId)> on_down;
    std::function<void(MemberId, std::string_view)> on_message;
  };

  /// Listens at once if `config` lists this member, and dials nobody before `set_peers`. Throws Failure if the port is
  /// taken, the keys cannot be loaded, or a listed server is off loopback and there are no keys.
  PeerLinks(boost::asio::io_context& io, const config::Config& config, std::uint64_t disk_id, Handlers handlers);
  /// Closes every link without calling a handler.
  ~PeerLinks();

  /// Leaves the links that stand alone, and the port too if this member is not among `peers`.
  void set_peers(const Roster& peers) override;
  std::string objection_to(const ServerLine& peer) override;
  Millis discovery_time() override;
  void send(MemberId to, std::string message) override;
  std::size_t backlog(MemberId to) override;

 private:
  class Connection;
  class Dialler;
  struct Hub;
  std::unique_ptr<Hub> hub_;
};

}  // namespace rookery::server
