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

void Links::send(MemberId from, MemberId to, std::string message) {
  if (to == 0 || to > most_nodes) return;
  Direction& direction = way(from, to);
  if (direction.link == 0 || direction.blockage == Blockage::loses || dice_.percent(quality.lost)) return;
  if (direction.blockage) return direction.delayed.push_back(std::move(message));
  if (dice_.percent(quality.duplicated)) carry(from, to, message);
  carry(from, to, std::move(message));
}

void Links::carry(MemberId from, MemberId to, std::string message) {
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
    node.run([&node, from, bytes = std::move(message)] { node.deliver(from, bytes); });
  });
}

void Links::close(MemberId one, MemberId other, Duration unnoticed) {
  for (const MemberId from : {one, other}) {
    const MemberId to = from == one ? other : one;
    Direction& direction = way(from, to);
    Node& node = ensemble_[from];
    direction.delayed.clear();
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
  for (std::string& message : std::exchange(way(from, to).delayed, {})) carry(from, to, std::move(message));
}

void Links::unblock_all() {
  timeline_.note("all links are unblocked");
  for (const Node& from : ensemble_.nodes) {
    for (const Node& to : ensemble_.nodes) unblock(from.id(), to.id());
  }
}

}  // namespace rookery::test
