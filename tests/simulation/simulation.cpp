#include "simulation/simulation.hpp"

#include "simulation/faults.hpp"
#include "simulation/trial.hpp"

namespace rookery::test {
namespace {

using namespace std::chrono_literals;

class Simulation {
 public:
  Simulation(std::uint64_t seed, Plant plant, std::optional<replica::Safeguard> waived) : ensemble_(seed) {
    add_members(plant, waived);
    add_clients();
  }

  Report run() {
    Report report;
    try {
      do_harm();
      recover();
      dice_.percent(50) ? change_leader() : let_a_session_expire();
      compare_replicas();
      endure_trouble();
      recover();
      compare_replicas();
      report.terms = ensemble_.leader()->replica().driver().term();
    } catch (const std::runtime_error& error) {  // A member that stops with a Failure counts too.
      ensemble_.timeline.note("{}", error.what());
      report.violation = error.what() + ensemble_.describe();
    }
    report.digest = ensemble_.oracle.digest();
    for (const Client& client : clients_) report.writes += client.writes_answered;
    report.snapshots = ensemble_.snapshots_installed;
    report.wipes = faults_.wipes;
    report.expiries = expiries_;
    return report;
  }

 private:
  void add_members(Plant plant, std::optional<replica::Safeguard> waived) {
    const std::size_t voters = dice_.one_of({1, 2, 3, 3, 3, 3, 4, 5, 5});
    const std::size_t observers = dice_.one_of({0, 0, 1});
    const std::size_t spares = dice_.one_of({0, 0, 1});
    member::Settings settings{.min_session_timeout = 1s};
    settings.checkpoint_bytes = dice_.one_of({300, 1'000, 4'000, 1'000'000});
    settings.history_bytes = dice_.one_of({16'000, 1'000'000});
    while (ensemble_.nodes.size() < voters + observers + spares) {
      Node& node = ensemble_.add(roster_of(voters, observers), settings);
      node.clock_rate = 0.995 + 0.001 * static_cast<double>(dice_.below(11));
      node.waived = waived;
      node.lies_about_syncs = plant == Plant::disks_lie_about_syncs;
      node.keeps_disk_id = plant == Plant::wiped_disks_keep_their_ids;
    }
    if (plant == Plant::one_clock_races) ensemble_[1].clock_rate = 10;
    for (Node& node : ensemble_.nodes) node.boot();
  }

  void add_clients() {
    for (unsigned number = 1; number <= 3; ++number) {
      const Millis timeout = dice_.one_of<Millis>({1s, 1500ms, 2s, 4s});
      clients_.emplace_back(ensemble_, number, timeout, dice_.one_of<Duration>({10ms, 40ms, 100ms, 200ms}));
    }
    clients_.back().is_busy = dice_.percent(50);
    ensemble_.after_turn = [this] {
      for (Client& client : clients_) client.take_input();
    };
    ensemble_.oracle.on_expiry = [this](SessionId session) {
      ++expiries_;
      for (Client& client : clients_) client.on_expiry(session);
    };
  }

  void do_harm() {
    if (dice_.percent(80)) ensemble_.run_for(500ms);  // Otherwise the founding gets its share.
    const Instant end = ensemble_.timeline.now() + dice_.between(3s, 12s);
    const Duration longest_gap = dice_.one_of<Duration>({100ms, 400ms, 1s, 2s});
    while (ensemble_.timeline.now() < end) {
      faults_.strike();
      // Some faults come in the middle of what the last one set off.
      ensemble_.run_for(dice_.between(0ms, dice_.percent(25) ? 10ms : longest_gap));
      check_states();
    }
    faults_.heal();
  }

  void endure_trouble() {
    await("no health", [this] {
      return is_calm() && are_all_linked() && std::ranges::all_of(roster(), [this](const ServerLine& line) {
               return ensemble_[line.id].member().condition().is_well();
             });
    });
    for (Client& client : clients_) client.is_busy = dice_.percent(30);
    Trial(ensemble_, faults_).run();
    faults_.heal();
  }

  void recover() {
    const Instant last_straggler = ensemble_.timeline.now() + 2100ms;  // A message that was overtaken.
    std::vector<std::size_t> before;
    for (Client& client : clients_) {
      client.is_busy = true;
      before.push_back(client.writes_answered);
    }
    await("no progress",
          [&] { return std::ranges::equal(clients_, before, std::greater(), &Client::writes_answered) && is_calm(); });
    // What the faults set off may still be on its way, such as the news that a link has closed.
    for (Client& client : clients_) client.is_busy = false;
    const auto lingers = [this](Node& node) { return node.is_serving() && find_line(roster(), node.id()) == nullptr; };
    // A slow checkpoint that began before the healing still holds back applying.
    const auto lags = [](Node& node) { return node.replica().health().time_behind(node.now().steady) > 100ms; };
    calm_since_ = ensemble_.timeline.now();
    await("no lasting calm", [&] {
      if (!is_calm() || !are_all_linked() || std::ranges::any_of(ensemble_.nodes, lingers) ||
          std::ranges::any_of(roster(), [&](const ServerLine& line) { return lags(ensemble_[line.id]); }))
        calm_since_ = ensemble_.timeline.now();
      return ensemble_.timeline.now() - calm_since_ > 1200ms && ensemble_.timeline.now() > last_straggler;
    });
  }

  bool is_calm() {
    const Node* leader = ensemble_.leader();
    const Term term = leader != nullptr ? ensemble_.leader()->replica().driver().term() : 0;
    return std::exchange(term_, term) == term && term != 0 && ensemble_.is_settled() &&
           std::ranges::all_of(clients_, [this](Client& client) {
             return client.node() != nullptr && find_line(roster(), client.node()->id()) != nullptr;
           });
  }

  bool are_all_linked() {
    for (const ServerLine& one : roster()) {
      Node& node = ensemble_[one.id];
      for (const ServerLine& other : roster()) {
        if (one.id != other.id && node.replica().peers().reachable(other.id, node.now().steady) == nullptr)
          return false;
      }
    }
    return true;
  }

  /// Clients on the other members must feel nothing but a short wait.
  void change_leader() {
    if (ensemble_.oracle.membership().second.voters() < 3) return;
    Node& leader = *ensemble_.leader();
    std::vector<std::pair<Client*, std::uint64_t>> survivors;
    for (Client& client : clients_) {
      client.is_busy = true;
      client.longest_wait = {};
      if (client.node() != &leader) survivors.emplace_back(&client, client.connection());
    }
    ensemble_.run_for(dice_.between(0ms, 200ms));
    if (dice_.percent(50)) {
      leader.kill();
    } else {
      leader.member().hand_over();
    }
    const auto has_successor = [&] {
      Node* successor = ensemble_.leader();
      return successor != nullptr && successor != &leader &&
             successor->replica().driver().applied().term == successor->replica().driver().term();
    };
    require(ensemble_.run_until(has_successor, 300ms), "member {} has no successor after 300 ms", leader.id());
    ensemble_.run_for(1200ms);
    for (const auto& [client, connection] : survivors) {
      require(client->node() != nullptr && client->connection() == connection,
              "a change of leader has cost a client its connection {}", connection);
      require(client->longest_wait < 200ms, "a change of leader has held a reply for {} ms",
              client->longest_wait / 1ms);
    }
    leader.boot();
  }

  void let_a_session_expire() {
    Client& client = *std::ranges::min_element(clients_, {}, &Client::timeout);
    const SessionId session = client.session();
    client.administer(request::ping());
    client.vanish(client.timeout() + 200ms);
    await("no expiry", [&] { return ensemble_.oracle.machine().find_session(session) == nullptr; });
    const Duration silence = ensemble_.timeline.now() - client.last_sent();
    const Duration drift = client.timeout() / 200;
    require(silence >= client.timeout() - drift && silence <= client.timeout() + drift + 100ms,
            "P6: a session of {} ms expires after {} ms", client.timeout().count(), silence / 1ms);
  }

  void compare_replicas() {
    for (Client& client : clients_) client.is_busy = false;
    await("no agreement", [this] {
      const auto has_applied_all = [this](const ServerLine& line) {
        return ensemble_[line.id].replica().driver().applied().index == ensemble_.oracle.committed();
      };
      const auto has_read_all = [this](const Client& client) {
        return client.has_reached(ensemble_.oracle.machine().last_zxid());
      };
      return is_calm() && std::ranges::all_of(roster(), has_applied_all) && std::ranges::all_of(clients_, has_read_all);
    });
    check_states();
  }

  void check_states() {
    for (Node& node : ensemble_.nodes) {
      if (node.is_running()) ensemble_.oracle.check_state(node);
    }
  }

  /// Looks every few milliseconds, since looking costs more than most steps.
  void await(std::string_view otherwise, const std::function<bool()>& condition) {
    const Instant end = ensemble_.timeline.now() + 20s;
    while (!condition()) {
      require(ensemble_.timeline.now() < end + longest_probation(), "{} in 20 s without faults", otherwise);
      for (const Instant next = ensemble_.timeline.now() + 10ms; ensemble_.timeline.step(next);) {
      }
    }
  }

  /// A member that has relapsed stays aside for longer on purpose.
  Duration longest_probation() {
    Millis longest = replica::stable_period;
    for (Node& node : ensemble_.nodes) {
      if (node.is_running()) longest = std::max(longest, node.replica().health().required_stable_period());
    }
    return longest - replica::stable_period;
  }

  const Roster& roster() const { return ensemble_.oracle.machine().roster(); }

  Ensemble ensemble_;
  Dice& dice_ = ensemble_.dice;
  std::deque<Client> clients_;
  Faults faults_{ensemble_, clients_};
  std::size_t expiries_ = 0;
  Term term_ = 0;
  Instant calm_since_;
};

}  // namespace

Report simulate(std::uint64_t seed, Plant plant, std::optional<replica::Safeguard> waived) {
  return Simulation(seed, plant, waived).run();
}

}  // namespace rookery::test
