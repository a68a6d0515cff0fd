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

/// The network between the members. Left alone it is TCP; but the members must be safe on a worse one too.
class Links {
 public:
  struct Weather {
    Duration latency = std::chrono::microseconds(200);
    // Of a hundred messages:
    unsigned lost = 0;
    unsigned doubled = 0;
    unsigned overtaken = 0;
  };
  enum class Blockage { delays, loses };

  explicit Links(Ensemble& ensemble);

  /// Links the two as soon as it can, and again whenever the link closes, for as long as one of them dials the other.
  void dial(MemberId one, MemberId other);
  void send(MemberId from, MemberId to, std::string message);
  /// As if every delayed message were large, so that a blocked link soon counts as congested.
  std::size_t backlog(MemberId from, MemberId to) { return way(from, to).delayed.size() * limits::mib; }
  /// Loses what is on its way. The members learn of it after `unnoticed`.
  void close(MemberId one, MemberId other, Duration unnoticed = {});
  void close_all(MemberId member, Duration unnoticed = {});

  /// One direction only. Neither member is told.
  void block(MemberId from, MemberId to, Blockage blockage);
  void isolate(MemberId member, Blockage blockage = Blockage::delays);
  void unblock(MemberId from, MemberId to);
  void unblock_all();

  Weather weather;

 private:
  struct Direction {
    std::uint64_t link = 0;  ///< Its number while it is open.
    bool seems_up = false;   ///< To the sender.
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
