#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/durable.hpp"
#include "base/limits.hpp"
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
  };
  enum class Blockage { delays, loses };

  explicit Links(Ensemble& ensemble);

  /// Links the two members as soon as both are reachable, and again after each close, while `one` lists `other` as a
  /// peer.
  void dial(MemberId one, MemberId other);
  void send(MemberId from, MemberId to, std::string message);
  /// Counts each delayed message as 1 MiB, so that the sender soon treats a blocked link as congested.
  std::size_t backlog(MemberId from, MemberId to) { return way(from, to).delayed.size() * limits::mib; }
  /// Closes the link and loses the messages in flight. The members are told after `unnoticed`.
  void close(MemberId one, MemberId other, Duration unnoticed = {});
  void close_all(MemberId member, Duration unnoticed = {});

  /// Blocks one direction of a link. Neither member is told.
  void block(MemberId from, MemberId to, Blockage blockage);
  void isolate(MemberId member, Blockage blockage = Blockage::delays);
  void unblock(MemberId from, MemberId to);
  void unblock_all();

  Quality quality;

 private:
  struct Direction {
    std::uint64_t link = 0;  ///< The number of the open link, or 0.
    bool seems_up = false;   ///< Whether the sender believes that the link is open.
    bool is_dialling = false;
    std::optional<Blockage> blockage;
    std::vector<std::string> delayed;
    Instant last_arrival;
  };

  Direction& way(MemberId from, MemberId to) { return directions_.at(from - 1).at(to - 1); }
  void connect(MemberId one, MemberId other);
  void carry(MemberId from, MemberId to, std::string message);

  Ensemble& ensemble_;
  Timeline& timeline_;
  Dice dice_;
  std::uint64_t links_made_ = 0;
  std::array<std::array<Direction, most_nodes>, most_nodes> directions_;
};

}  // namespace rookery::test
