#include "simulation/links.hpp"

#include "simulation/ensemble.hpp"

namespace rookery::test {

using namespace std::chrono_literals;

Links::Links(Ensemble& ensemble) : ensemble_(ensemble), timeline_(ensemble.timeline), dice_(ensemble.dice.roll()) {}

void Links::dial(MemberId one, MemberId other) {
  if (one == other || other > ensemble_.nodes.size() || way(one, other).is_dialling) return;
  way(one, other).is_dialling = true;
  timeline_.after(dice_.between(1ms, 100ms), [=, this] {
    way(one, other).is_dialling = false;
    if (way(one, other).link != 0 || !ensemble_[one].dials(other)) return;
    const auto is_ready = [this](MemberId from, MemberId to) {
      return ensemble_[from].is_awake() && !way(from, to).seems_up && !way(from, to).blockage;
    };
    is_ready(one, other) && is_ready(other, one) ? connect(one, other) : dial(one, other);
  });
}

void Links::connect(MemberId one, MemberId other) {
  way(one, other).link = way(other, one).link = ++links_made_;
  for (const auto& [from, to] : {std::pair(one, other), std::pair(other, one)}) {
    way(from, to).seems_up = true;
    ensemble_[from].member().on_peer_up(to);
  }
}

void Links::send(MemberId from, MemberId to, replica::PeerMessage message) {
  if (to == 0 || to > most_nodes || way(from, to).link == 0) return;
  ROOKERY_CHECK(!message.attachment || (has_lanes && message.lane == replica::Lane::bulk));
  Direction& direction = way(from, to);
  direction.bytes_sent += message.bytes();
  const bool overtakes = has_lanes && message.lane == replica::Lane::urgent;
  if (overtakes || (quality.bytes_per_second == 0 && direction.queued.empty()))
    return depart(from, to, std::move(message));
  direction.queued_bytes += message.bytes();
  direction.queued.push_back(std::move(message));
  if (direction.queued.size() == 1) send_first_queued(from, to);
}

void Links::send_first_queued(MemberId from, MemberId to) {
  Direction& direction = way(from, to);
  const std::size_t bytes = direction.queued.front().bytes();
  const Duration time(quality.bytes_per_second == 0 ? 0 : bytes * 1'000'000'000 / quality.bytes_per_second);
  timeline_.after(time, [=, this, &direction, link = direction.link] {
    if (direction.link != link) return;
    depart(from, to, std::move(direction.queued.front()));
    direction.queued.pop_front();
    direction.queued_bytes -= bytes;
    if (!direction.queued.empty()) send_first_queued(from, to);
  });
}

void Links::depart(MemberId from, MemberId to, replica::PeerMessage message) {
  Direction& direction = way(from, to);
  if (direction.blockage == Blockage::loses || dice_.percent(quality.lost)) return;
  if (direction.blockage) return direction.delayed.push_back(std::move(message));
  if (dice_.percent(quality.duplicated)) carry(from, to, message);
  carry(from, to, std::move(message));
}

void Links::carry(MemberId from, MemberId to, replica::PeerMessage message) {
  Direction& direction = way(from, to);
  Instant arrival = timeline_.now() + dice_.between(quality.latency / 2, quality.latency);
  if (dice_.percent(quality.reordered)) {
    arrival += dice_.between(0ms, dice_.one_of<Duration>({5ms, 5ms, 100ms, 2s}));
  } else {
    arrival = direction.last_arrival = std::max(arrival, direction.last_arrival);
  }
  timeline_.at(arrival, [=, this, link = direction.link, message = std::move(message)]() mutable {
    if (way(from, to).link != link) return;
    Node& node = ensemble_[to];
    node.run([&node, from, arrived = std::move(message)] {
      node.member().on_peer_message(from, arrived.envelope, arrived.attachment ? *arrived.attachment : "");
    });
  });
}

void Links::close(MemberId one, MemberId other, Duration unnoticed) {
  for (const MemberId from : {one, other}) {
    const MemberId to = from == one ? other : one;
    Direction& direction = way(from, to);
    Node& node = ensemble_[from];
    direction.delayed.clear();
    direction.queued.clear();
    direction.queued_bytes = 0;
    direction.seems_up &= node.is_running();
    if (direction.link == 0) continue;
    direction.link = 0;
    timeline_.after(unnoticed + dice_.between(0ms, quality.latency), [=, this, &node, &direction] {
      node.run([=, this, &node, &direction] {
        if (direction.link == 0 && direction.seems_up) {
          direction.seems_up = false;
          node.member().on_peer_down(to);
        }
        dial(from, to);
      });
    });
  }
}

void Links::close_all(MemberId member, Duration unnoticed) {
  for (const Node& other : ensemble_.nodes) close(member, other.id(), unnoticed);
}

void Links::block(MemberId from, MemberId to, Blockage blockage) {
  if (from == to) return;
  timeline_.note("nothing goes from member {} to {}", from, to);
  way(from, to).blockage = blockage;
}

void Links::isolate(MemberId member, Blockage blockage) {
  for (const Node& other : ensemble_.nodes) {
    block(member, other.id(), blockage);
    block(other.id(), member, blockage);
  }
}

void Links::unblock(MemberId from, MemberId to) {
  way(from, to).blockage.reset();
  for (replica::PeerMessage& message : std::exchange(way(from, to).delayed, {})) carry(from, to, std::move(message));
}

void Links::unblock_all() {
  timeline_.note("all links are unblocked");
  for (const Node& from : ensemble_.nodes) {
    for (const Node& to : ensemble_.nodes) unblock(from.id(), to.id());
  }
}

}  // namespace rookery::test
