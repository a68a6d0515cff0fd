#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "base/durable.hpp"
#include "base/limits.hpp"
#include "member/replica/peer_network.hpp"
#include "simulation/timeline.hpp"

namespace rookery::test {

class Ensemble;

inline constexpr MemberId most_nodes = 7;

/// The network between the members. By default it behaves as TCP does. It can also lose, duplicate and reorder
/// messages, because the members must stay safe on such a network too.
class Links {
 public:
  struct Quality {
    Duration latency = std::chrono::microseconds(200);
    // These three are percentages of the messages.
    unsigned lost = 0;
    unsigned duplicated = 0;
    unsigned reordered = 0;
    /// The speed of the bulk lane in each direction, or 0 for no limit. Urgent messages do not wait for that lane.
    std::size_t bytes_per_second = 0;
  };
  enum class Blockage { delays, loses };

  explicit Links(Ensemble& ensemble);

  /// Links the two members as soon as both are reachable, and again after each close, while `one` lists `other` as a
  /// peer.
  void dial(MemberId one, MemberId other);
  void send(MemberId from, MemberId to, replica::PeerMessage message);
  /// Counts each delayed message as 1 MiB, so that the sender soon treats a blocked link as congested.
  std::size_t backlog(MemberId from, MemberId to) {
    return way(from, to).queued_bytes + way(from, to).delayed.size() * limits::mib;
  }
  /// The size of all the messages that one member has sent to the other.
  std::size_t bytes_sent(MemberId from, MemberId to) { return way(from, to).bytes_sent; }
  /// Closes the link and loses the messages in flight. The members are told after `unnoticed`.
  void close(MemberId one, MemberId other, Duration unnoticed = {});
  void close_all(MemberId member, Duration unnoticed = {});

  /// Blocks one direction of a link. Neither member is told.
  void block(MemberId from, MemberId to, Blockage blockage);
  void isolate(MemberId member, Blockage blockage = Blockage::delays);
  void unblock(MemberId from, MemberId to);
  void unblock_all();

  Quality quality;
  bool has_lanes = true;  ///< If this is false, each member takes the others for members of release 0.2.0.

 private:
  struct Direction {
    std::uint64_t link = 0;  ///< The number of the open link, or 0.
    bool seems_up = false;   ///< Whether the sender believes that the link is open.
    bool is_dialling = false;
    std::optional<Blockage> blockage;
    std::vector<replica::PeerMessage> delayed;
    std::deque<replica::PeerMessage> queued;  ///< The bulk lane. Its first message is being sent.
    std::size_t queued_bytes = 0;
    std::size_t bytes_sent = 0;
    Instant last_arrival;
  };

  Direction& way(MemberId from, MemberId to) { return directions_.at(from - 1).at(to - 1); }
  void connect(MemberId one, MemberId other);
  void send_first_queued(MemberId from, MemberId to);
  void depart(MemberId from, MemberId to, replica::PeerMessage message);
  void carry(MemberId from, MemberId to, replica::PeerMessage message);

  Ensemble& ensemble_;
  Timeline& timeline_;
  Dice dice_;
  std::uint64_t links_made_ = 0;
  std::array<std::array<Direction, most_nodes>, most_nodes> directions_;
};

}  // namespace rookery::test
