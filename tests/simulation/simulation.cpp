#include "simulation/simulation.hpp"

#include "simulation/faults.hpp"
#include "simulation/trial.hpp"

namespace rookery::test {
namespace {

using namespace std::chrono_literals;

class Simulation {
 public:
  Simulation(std::uint64_t seed, Defect defect, std::optional<replica::Safeguard> waived) : ensemble_(seed) {
    add_members(defect, waived);
    if (defect == Defect::client_clocks_crawl) ensemble_.client_clock_divisor = 10;
    add_clients();
    ensemble_.links.has_lanes = dice_.percent(85);
  }

  Report run() {
    Report report;
    try {
      const unsigned slow_hand_off_percent = dice_.one_of({0, 1, 5, 20});
      ensemble_.slow_hand_off_percent = slow_hand_off_percent;
      inject_random_faults();

      // The next checks allow only 100 or 200 ms, which a few slow hand-offs would use up.
      ensemble_.slow_hand_off_percent = 0;
      recover();
      dice_.percent(50) ? change_leader() : let_a_session_expire();
      compare_replicas();

      ensemble_.slow_hand_off_percent = slow_hand_off_percent;
      run_trial();
      recover();
      compare_replicas();
      report.terms = ensemble_.leader()->replica().driver().term();
    } catch (const std::runtime_error& error) {  // This is a Violation, or the Failure of a member that stops.
      ensemble_.timeline.note("{}", error.what());
      report.violation = error.what() + ensemble_.describe();
    }
    report.digest = ensemble_.oracle.digest();
    for (Client& client : clients_) {
      report.writes += client.writes_answered;
      report.expiries_told += client.library().wiretap().expiries_told;
    }
    report.snapshots = ensemble_.snapshots_installed;
    report.wipes = faults_.wipes;
    report.expiries = expiries_;
    return report;
  }

 private:
  void add_members(Defect defect, std::optional<replica::Safeguard> waived) {
    const std::size_t voters = dice_.one_of({1, 2, 3, 3, 3, 3, 4, 5, 5});
    const std::size_t observers = dice_.one_of({0, 0, 1});
    const std::size_t spares = dice_.one_of({0, 0, 1});
    member::Settings settings{.min_session_timeout = 1s};
    settings.checkpoint_bytes = dice_.one_of({300, 1'000, 4'000, 1'000'000});
    settings.transaction_slice = dice_.one_of({1, 512});
    settings.history_bytes = dice_.one_of({16'000, 1'000'000});
    while (ensemble_.nodes.size() < voters + observers + spares) {
      Node& node = ensemble_.add(roster_of(voters, observers), settings);
      node.clock_rate = 0.995 + 0.001 * static_cast<double>(dice_.below(11));
      node.waived = waived;
      node.lies_about_syncs = defect == Defect::disks_lie_about_syncs;
      node.keeps_disk_id = defect == Defect::wiped_disks_keep_their_ids;
    }
    if (defect == Defect::one_clock_races) ensemble_[1].clock_rate = 10;
    for (Node& node : ensemble_.nodes) node.boot();
  }

  void add_clients() {
    while (clients_.size() < 3) {
      const Millis timeout = dice_.one_of<Millis>({1s, 1500ms, 2s, 4s});
      clients_.emplace_back(ensemble_, timeout, dice_.one_of<Duration>({10ms, 40ms, 100ms, 200ms}));
    }
    clients_.back().is_busy = dice_.percent(50);
    ensemble_.oracle.expiry_listeners.emplace_back([this](SessionId /*session*/) { ++expiries_; });
  }

  void inject_random_faults() {
    if (dice_.percent(80)) ensemble_.run_for(500ms);  // Otherwise the faults hit the founding too.
    const Instant end = ensemble_.timeline.now() + dice_.between(3s, 12s);
    const Duration longest_gap = dice_.one_of<Duration>({100ms, 400ms, 1s, 2s});
    while (ensemble_.timeline.now() < end) {
      faults_.inject();
      // A quarter of the faults come while the ensemble is still reacting to the one before.
      ensemble_.run_for(dice_.between(0ms, dice_.percent(25) ? 10ms : longest_gap));
      check_states();
    }
    faults_.heal();
  }

  void run_trial() {
    await("not every member is healthy", [this] {
      return is_stable() && are_all_linked() && std::ranges::all_of(roster(), [this](const ServerLine& line) {
               return ensemble_[line.id].member().condition().is_well();
             });
    });
    for (Client& client : clients_) client.is_busy = dice_.percent(30);
    Trial(ensemble_, faults_).run();
    faults_.heal();
  }

  /// Waits until every client has completed a write, and the ensemble has then been stable for 1.2 s.
  void recover() {
    // A reordered message can arrive up to 2 s late.
    const Instant last_late_message = ensemble_.timeline.now() + 2100ms;
    std::vector<std::size_t> before;
    for (Client& client : clients_) {
      client.is_busy = true;
      before.push_back(client.writes_answered);
    }
    await("not every client has completed a write", [&] {
      return std::ranges::equal(clients_, before, std::greater(), &Client::writes_answered) && is_stable();
    });
    // The wait is for late effects of the faults, such as the news that a link has closed.
    for (Client& client : clients_) client.is_busy = false;
    const auto serves_unlisted = [this](Node& node) {
      return node.is_serving() && find_line(roster(), node.id()) == nullptr;
    };
    // A slow checkpoint that began before the faults ended can still keep a member from applying entries.
    const auto lags = [](Node& node) { return node.replica().health().time_behind(node.now().steady) > 100ms; };
    Instant stable_since = ensemble_.timeline.now();
    await("the ensemble has not stayed stable", [&] {
      if (!is_stable() || !are_all_linked() || std::ranges::any_of(ensemble_.nodes, serves_unlisted) ||
          std::ranges::any_of(roster(), [&](const ServerLine& line) { return lags(ensemble_[line.id]); }))
        stable_since = ensemble_.timeline.now();
      return ensemble_.timeline.now() - stable_since > 1200ms && ensemble_.timeline.now() > last_late_message;
    });
  }

  /// Whether the leader's term is the same as at the last call, the membership is settled, and every client is
  /// connected to a member in the roster.
  bool is_stable() {
    Node* leader = ensemble_.leader();
    const Term last_term = term_;
    term_ = leader != nullptr ? leader->replica().driver().term() : 0;
    return term_ != 0 && term_ == last_term && ensemble_.is_settled() &&
           std::ranges::all_of(clients_, [this](Client& client) {
             const Node* node = client.library().node();
             return node != nullptr && find_line(roster(), node->id()) != nullptr;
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

  /// Kills the leader, or has it hand over. The other members' clients must keep their connections, and wait only
  /// briefly.
  void change_leader() {
    if (ensemble_.oracle.membership().second.voters() < 3) return;
    Node& leader = *ensemble_.leader();
    std::vector<std::pair<ShippedClient*, std::size_t>> survivors;  // Each with its count of dials.
    for (Client& client : clients_) {
      client.is_busy = true;
      ShippedClient& library = client.library();
      library.wiretap().longest_wait = {};
      if (library.node() != &leader) survivors.emplace_back(&library, library.dials());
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
    const bool is_replaced = ensemble_.run_until(has_successor, 300ms);
    require(is_replaced, "member {} has no successor after 300 ms", leader.id());
    ensemble_.run_for(1200ms);
    for (const auto& [library, dials] : survivors) {
      require(library->node() != nullptr && library->dials() == dials, "a change of leader has cost {} its connection",
              library->name());
      const Duration wait = library->wiretap().longest_wait;
      require(wait < 200ms, "a change of leader has held a reply for {} ms", wait / 1ms);
    }
    leader.boot();
  }

  /// A silent client's session must expire after its timeout, and at most 100 ms later.
  void let_a_session_expire() {
    // If an abandoned session expired meanwhile, its events would rightly lengthen the silent client's lease.
    await("an abandoned session has not expired", [this] {
      const auto is_in_use = [this](const auto& owner) {
        return std::ranges::any_of(clients_, [&](Client& one) { return one.library().session() == owner.first; });
      };
      return std::ranges::all_of(ensemble_.oracle.machine().tree().ephemerals(), is_in_use);
    });
    Client& client = *std::ranges::min_element(clients_, {}, [](Client& one) { return one.library().timeout(); });
    ShippedClient& library = client.library();
    const SessionId session = library.session();
    client.send_if_connected(request::exists("/"));
    library.vanish(library.timeout() + 200ms);
    await("the silent session has not expired",
          [&] { return ensemble_.oracle.machine().find_session(session) == nullptr; });
    const Duration silence = ensemble_.timeline.now() - library.last_sent();
    const Duration drift = library.timeout() / 200;  // A member's clock is up to 0.5% fast or slow.
    require(silence >= library.timeout() - drift && silence <= library.timeout() + drift + 100ms,
            "P6: a session of {} ms expires after {} ms", library.timeout().count(), silence / 1ms);
  }

  /// Waits until every member and every stream has caught up, and compares each member's state with the oracle's.
  void compare_replicas() {
    for (Client& client : clients_) client.is_busy = false;
    await("the members and streams have not caught up", [this] {
      const auto has_applied_all = [this](const ServerLine& line) {
        return ensemble_[line.id].replica().driver().applied().index == ensemble_.oracle.committed();
      };
      const auto has_read_all = [this](const Client& client) {
        return client.has_reached(ensemble_.oracle.machine().last_zxid());
      };
      return is_stable() && std::ranges::all_of(roster(), has_applied_all) &&
             std::ranges::all_of(clients_, has_read_all);
    });
    check_states();
  }

  void check_states() {
    for (Node& node : ensemble_.nodes) {
      if (node.is_running()) ensemble_.oracle.check_state(node);
    }
  }

  /// Runs until the condition holds. It is tested only every 10 ms, because testing it costs more than most steps do.
  void await(std::string_view otherwise, const std::function<bool()>& condition) {
    const Instant end = ensemble_.timeline.now() + 20s;
    while (!condition()) {
      require(ensemble_.timeline.now() < end + extra_stable_period(), "{} after 20 s without faults", otherwise);
      ensemble_.timeline.run_for(10ms);
    }
  }

  /// A member that falls sick repeatedly must stay healthy for longer than the usual 5 s before it serves again.
  /// Returns the longest such extra time of any member.
  Duration extra_stable_period() {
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
  Term term_ = 0;  ///< The leader's, at the last call of `is_stable`.
};

}  // namespace

Report simulate(std::uint64_t seed, Defect defect, std::optional<replica::Safeguard> waived) {
  return Simulation(seed, defect, waived).run();
}

}  // namespace rookery::test
