#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <list>
#include <map>
#include <optional>

#include "server/peers/peer_bridge.hpp"

namespace rookery::server {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// A plain TCP socket on 127.0.0.1.
class RawSocket {
 public:
  RawSocket();
  RawSocket(const RawSocket&) = delete;
  ~RawSocket();

  /// Takes a free port, so that no other process gets it. A member may still listen there.
  std::uint16_t reserve() const;
  void listen() const;
  /// Takes a waiting connection, if there is one, and closes it.
  bool turn_away() const;
  void connect(std::uint16_t port) const;
  void send(std::string_view bytes) const;
  /// Drops what has come, and says whether the other end has closed.
  bool is_closed() const;

 private:
  int descriptor_;
};

/// One member's links, as the member uses them: through a bridge.
class BridgedLinks {
 public:
  ~BridgedLinks() { reset(); }

  /// With no I/O thread, the links run on `core`.
  void start(net::Loop& core, std::size_t io_threads, const config::Config& config, std::uint64_t disk,
             PeerLinks::Handlers handlers);
  void reset();
  explicit operator bool() const { return bridge_.has_value(); }
  replica::PeerNetwork* operator->() { return &bridge_->network(); }

 private:
  std::optional<net::Threads> threads_;
  std::optional<PeerBridge> bridge_;
};

/// One member's links, and what they have reported.
struct Peer {
  BridgedLinks links;
  std::vector<std::string> changes;  ///< Such as "+2" and "-2".
  std::map<MemberId, bool> is_up;
  std::map<MemberId, std::vector<std::string>> received;  ///< Each is an envelope followed by its attachment.
  bool beats = true;  ///< Sends the empty messages that keep its links alive. They are left out of `received`.
};

/// Members on one loop, with a scratch folder and the log.
class Peers : public testing::Test {
 protected:
  Peers();
  ~Peers() override;

  /// The same for an id throughout a test.
  ServerLine line(MemberId id, const std::string& host = "127.0.0.1");
  Peer& start(MemberId id, const Roster& servers, config::Config config = {}, std::uint64_t disk = 0);
  /// The message of the Failure that `start` throws.
  std::string refusal(MemberId id, const Roster& servers, const config::Config& config = {});

  /// Runs the loop until `condition` holds. False if that takes 30 s.
  [[nodiscard]] bool eventually(const std::function<bool()>& condition);
  [[nodiscard]] bool links_up(Peer& one, MemberId one_id, Peer& other, MemberId other_id);
  [[nodiscard]] bool logs(std::string_view text);
  void run_for(Millis time);
  /// Sends messages of many sizes, and expects them whole and in order.
  void expect_delivery(Peer& from, MemberId from_id, Peer& to, MemberId to_id);

  std::string log() const;
  std::size_t lines_with(std::string_view text) const;
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;
  config::Config with_secret(std::string_view secret);

  std::filesystem::path folder;
  std::size_t io_threads = 0;  ///< For each member that is started from now on.

 private:
  std::unique_ptr<boost::asio::io_context> io_;
  std::map<MemberId, std::pair<RawSocket, std::uint16_t>> ports_;
  std::list<Peer> peers_;
  SteadyTime next_beat_;
  int stderr_;
  int secrets_ = 0;
};

}  // namespace rookery::server
