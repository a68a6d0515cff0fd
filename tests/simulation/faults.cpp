#include "simulation/faults.hpp"

namespace rookery::test {

using namespace std::chrono_literals;

Faults::Faults(Ensemble& ensemble, std::deque<Client>& clients)
    : ensemble_(ensemble), clients_(clients), dice_(ensemble.dice.roll()) {
  // A kind that is listed twice is used by more seeds, and more often.
  while (kinds_.empty()) {
    for (const Fault kind :
         {&Faults::crash,          &Faults::crash,         &Faults::cut_power,     &Faults::wipe,
          &Faults::wipe,           &Faults::pause,         &Faults::stall_disk,    &Faults::slow_disk,
          &Faults::partition,      &Faults::partition,     &Faults::close_link,    &Faults::change_link_quality,
          &Faults::hand_over_lead, &Faults::change_roster, &Faults::change_roster, &Faults::lose_client,
          &Faults::mute_client,    &Faults::mute_client,   &Faults::throttle,      &Faults::set_wall_clock}) {
      if (dice_.percent(45)) kinds_.push_back(kind);
    }
  }
}

void Faults::inject() { (this->*dice_.pick(kinds_))(); }

void Faults::heal() {
  is_healed_ = true;
  ensemble_.links.unblock_all();
  ensemble_.links.quality = {};
  for (Node& node : ensemble_.nodes) {
    node.sync_time = 1ms;
    node.save_time = 5ms;
    node.load_time = 0s;
    node.wall_clock_error = 0s;
    node.stall_disk(0s);
    node.resume();
    boot(node);
  }
}

Node& Faults::victim() {
  Node* leader = ensemble_.leader();
  return leader != nullptr && dice_.percent(40) ? *leader : ensemble_.any_node(dice_);
}

Duration Faults::a_while() { return dice_.between(0ms, dice_.one_of<Duration>({20ms, 500ms, 2s, 5s})); }

void Faults::later(Timeline::Action undo) {
  ensemble_.timeline.after(a_while(), [this, undo = std::move(undo)] {
    if (!is_healed_) undo();
  });
}

/// The operator keeps zoo.cfg in line with the roster, but removes a member or a vote from the file only after Raft's
/// membership has lost it.
void Faults::boot(Node& node) {
  Roster servers = ensemble_.oracle.machine().roster();
  for (const auto& raft_member : ensemble_.oracle.membership().second.members) {
    const auto line = std::ranges::find(servers, raft_member.id, &ServerLine::id);
    if (line == servers.end()) {
      servers.push_back(line_of(raft_member.id));
    } else if (raft_member.is_voter) {
      line->is_observer = false;
    }
  }
  std::ranges::sort(servers, {}, &ServerLine::id);
  if (ensemble_.oracle.machine().ensemble() != 0) node.settings.servers = servers;
  node.boot();
}

void Faults::crash() {
  Node& node = victim();
  node.kill(dice_.percent(70) ? 0s : a_while());
  later([this, &node] { boot(node); });
}

void Faults::cut_power() {
  if (!dice_.percent(30)) return;
  for (Node& node : ensemble_.nodes) {
    node.kill();
    ensemble_.timeline.after(dice_.between(0ms, 500ms), [this, &node] { boot(node); });
  }
}

/// The committed membership, and the later ones in any member's log, which may yet be committed.
std::vector<replica::Membership> Faults::possible_memberships() {
  std::vector possible{ensemble_.oracle.membership().second};
  for (Node& node : ensemble_.nodes) {
    if (auto [index, membership] = node.membership(); index > ensemble_.oracle.membership().first)
      possible.push_back(std::move(membership));
  }
  return possible;
}

std::size_t Faults::lost_disks(const replica::Membership& membership) {
  return std::ranges::count_if(membership.members, [this](const auto& raft_member) {
    return ensemble_[raft_member.id].disk_id() != raft_member.disk;
  });
}

/// No ensemble survives the loss of too many disks. So a disk is wiped only if the intact voters that the roster keeps
/// would still outnumber the lost disks. Lost disks without a vote count too, because they may yet be given one.
void Faults::wipe() {
  Node& node = victim();
  const auto stays = [&](const replica::RaftMember& raft_member) {
    const ServerLine* line = find_line(ensemble_.oracle.machine().roster(), raft_member.id);
    return raft_member.is_voter && raft_member.id != node.id() &&
           ensemble_[raft_member.id].disk_id() == raft_member.disk && line != nullptr && !line->is_observer;
  };
  const auto survives = [&](const replica::Membership& membership) {
    return std::cmp_greater(std::ranges::count_if(membership.members, stays), lost_disks(membership) + 1);
  };
  if (open_changes_ > 0 || !std::ranges::all_of(possible_memberships(), survives)) return;
  ++wipes;
  node.kill();
  node.replace_disk();
  later([this, &node] { boot(node); });
}

void Faults::pause() {
  Node& node = victim();
  node.pause();
  later([&node] { node.resume(); });
}

/// A container that has used up its share of the processor is paused again and again.
void Faults::throttle() {
  Node& node = victim();
  const Duration pause = dice_.between(100ms, 900ms);
  for (int round = 0; round < 4; ++round) {
    ensemble_.timeline.after(round * 2 * pause, [this, &node] {
      if (!is_healed_) node.pause();
    });
    ensemble_.timeline.after(round * 2 * pause + pause, [this, &node] {
      if (!is_healed_) node.resume();
    });
  }
}

void Faults::stall_disk() {
  const auto stall = dice_.one_of({&Node::stall_disk, &Node::stall_log, &Node::stall_checkpoints});
  Node& node = victim();
  (node.*stall)(a_while());
}

void Faults::slow_disk() {
  Node& node = victim();
  node.sync_time = dice_.one_of<Duration>({100us, 1ms, 20ms, 150ms});
  node.save_time = dice_.one_of<Duration>({500us, 5ms, 100ms, 750ms, 3s});
}

void Faults::set_wall_clock() {
  Node& node = victim();
  node.wall_clock_error = dice_.one_of<Millis>({-2h, -1s, 0s, 1s, 2h});
}

void Faults::partition() {
  const auto blockage = dice_.one_of({Links::Blockage::delays, Links::Blockage::loses});
  const MemberId member = victim().id();
  const unsigned outward = dice_.one_of({0, 50, 100, 100});
  const unsigned inward = dice_.one_of({0, 50, 100, 100});
  for (const Node& other : ensemble_.nodes) {
    if (dice_.percent(outward)) ensemble_.links.block(member, other.id(), blockage);
    if (dice_.percent(inward)) ensemble_.links.block(other.id(), member, blockage);
  }
  later([this] { ensemble_.links.unblock_all(); });
}

void Faults::close_link() {
  const MemberId one = victim().id();
  const MemberId other = ensemble_.any_node(dice_).id();
  ensemble_.timeline.note("the link between members {} and {} closes", one, other);
  ensemble_.links.close(one, other);
}

void Faults::change_link_quality() {
  const auto share = [this] { return dice_.one_of({0U, 0U, 3U, 25U}); };
  const Links::Quality quality{dice_.one_of<Duration>({200us, 5ms, 40ms}), share(), share(), share(),
                               dice_.one_of<std::size_t>({0, 0, 5'000, 50'000})};
  ensemble_.timeline.note("messages take {} us; {}% are lost, {}% duplicated, {}% reordered; bytes per second: {}",
                          quality.latency / 1us, quality.lost, quality.duplicated, quality.reordered,
                          quality.bytes_per_second);
  ensemble_.links.quality = quality;
}

void Faults::hand_over_lead() {
  const MemberId successor = dice_.below(ensemble_.nodes.size() + 1);
  const bool was_sent = any_client().send_if_connected(hand_over(successor));
  if (was_sent) ensemble_.timeline.note("the lead is to go to member {}", successor);
}

/// The roster is not changed while a disk is lost. The leader takes a moment to notice the loss, and until then it may
/// accept a change that needs the lost disk for a majority.
void Faults::change_roster() {
  if (std::ranges::any_of(possible_memberships(), [this](const auto& one) { return lost_disks(one) > 0; })) return;
  std::string joining;
  std::string leaving;
  for (std::uint64_t left = 1 + dice_.below(3); left > 0; --left) {
    const MemberId member = victim().id();
    if (dice_.percent(35)) {
      leaving += fmt::format("{},", member);
    } else {
      joining += line_of(member, dice_.percent(25)).text() + ',';
    }
  }
  const bool was_sent = any_client().send_if_connected(change_members(joining, leaving), [this] { --open_changes_; });
  if (!was_sent) return;
  ensemble_.timeline.note("to join: {} to leave: {}", joining, leaving);
  ++open_changes_;
}

void Faults::lose_client() {
  Client& client = any_client();
  client.library().vanish(a_while());
}

void Faults::mute_client() { any_client().library().mute(); }

}  // namespace rookery::test
