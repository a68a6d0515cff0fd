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
/// Numbers the members from 1, with the observers last.
Roster roster_of(std::size_t voters, std::size_t observers = 0);

Request change_members(const std::string& joining, const std::string& leaving = "");
Request hand_over(MemberId successor);
Request sync(std::string_view path = "/");

/// Runs whole members in one thread, on simulated time. Things happen only while the timeline is stepped, as by
/// `run_until`, and the seed decides every random choice.
class Ensemble {
 public:
  explicit Ensemble(std::uint64_t seed) : dice(seed) {}
  ~Ensemble();

  /// Adds a machine with the next id, and does not start it. A client with `operator_subject` is the super user.
  Node& add(Roster servers, member::Settings settings = {});
  Node& operator[](MemberId member) { return nodes.at(member - 1); }
  Node& any_node(Dice& with) { return nodes[with.below(nodes.size())]; }
  /// The leader with the highest term, among the members that are running and not paused. Null if there is none.
  Node* leader();
  /// Whether Raft's membership matches the roster, in members, disks and votes, and each of those members has applied
  /// that membership, knows a leader and serves clients.
  bool is_settled();
  /// Returns one line for each running member, for the message of a failed test.
  std::string describe();

  /// Returns false if the condition has not come true within `limit`.
  bool run_until(const std::function<bool()>& condition, Duration limit = std::chrono::seconds(10));
  void run_for(Duration time);

  Dice dice;
  Timeline timeline;
  Links links{*this};
  Oracle oracle{*this};
  std::deque<Node> nodes;
  /// How many of the hand-offs between a Transport and its member take 10 to 50 ms. The others take at most 0.1 ms.
  unsigned slow_hand_off_percent = 0;
  int client_clock_divisor = 1;  ///< The shipped clients' clocks run this many times too slowly.
  std::size_t clients_made = 0;
  std::size_t snapshots_installed = 0;
};

}  // namespace rookery::test
