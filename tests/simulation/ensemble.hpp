#pragma once

#include <deque>
#include <functional>

#include "simulation/links.hpp"
#include "simulation/node.hpp"
#include "simulation/oracle.hpp"
#include "simulation/violation.hpp"
#include "support/wire_client.hpp"

namespace rookery::test {

ServerLine line_of(MemberId member, bool is_observer = false);
/// Members from 1 up, the observers last.
Roster roster_of(std::size_t voters, std::size_t observers = 0);

Request change_members(const std::string& joining, const std::string& leaving = "");
Request hand_over(MemberId heir);
Request sync(std::string_view path = "/");

/// Whole members in one thread, on simulated time. Nothing happens but inside `run_until`, and the seed decides all.
class Ensemble {
 public:
  explicit Ensemble(std::uint64_t seed) : dice(seed) {}
  ~Ensemble();

  /// A machine with the next id, not yet started. Every client is its super user.
  Node& add(Roster servers, member::Settings settings = {});
  Node& operator[](MemberId member) { return nodes.at(member - 1); }
  /// Of the members that are awake and lead, the one in the latest term. Null if there is none.
  Node* leader();
  /// The members in the roster serve with the disks and the votes that it gives them, and no other holds the log.
  bool is_settled();
  /// A line on each member, for a failure's message.
  std::string describe();

  /// False if it has not come true within `limit`.
  bool run_until(const std::function<bool()>& condition, Duration limit = std::chrono::seconds(10));
  void run_for(Duration time);

  Dice dice;
  Timeline timeline;
  Links links{*this};
  Oracle oracle{*this};
  std::deque<Node> nodes;
  std::function<void()> after_turn;
  std::size_t snapshots_installed = 0;
};

}  // namespace rookery::test
