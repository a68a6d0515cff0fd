// Drills for what happens to a session when the network is cut.

#include <algorithm>

#include "cli/drills/catalogue.hpp"
#include "cli/drills/client_group.hpp"
#include "cli/drills/contender.hpp"

namespace rookery::drills {
namespace {

using recipes::LockState;

/// The setup that these drills share. A client behind the proxy has an ephemeral node and a lock. The observer watches
/// the node, and a rival waits for the lock.
struct LockScenario {
  LockScenario(Context& context, Millis session_timeout)
      : holder(context, context.connect_by_proxy(session_timeout)),
        lock(holder.await_grant(context)),
        rival(context, context.connect()),
        before(holder.client.status()),
        watch(context.observer().make_watch()) {
    holder.client.create("/member", {}, CreateMode::ephemeral).check();
    context.observer().get("/member", watch).check();
    rival.await_turn_after(context, lock);
    context.note("a session with a timeout of {} ms has an ephemeral node and a lock; a rival waits",
                 context.figure("session_timeout_ms", before.session_timeout.count()));
  }

  /// Whether the holder has stopped considering its lock held. Fails the drill if the rival has the lock before that.
  bool has_holder_stopped(const Context& context) const {
    const bool has_rival = rival.was_granted();
    const bool believes = lock.state() == LockState::held;
    context.require(!(has_rival && believes), "the rival has the lock, and the holder still believes in it");
    return !believes;
  }

  const Contender holder;
  const Grant& lock;
  const Contender rival;
  const Status before;
  const Watch watch;
};

/// Tracks the highest rate per second at which a counter grew, measured over spans of at least 50 ms.
class PeakRate {
 public:
  explicit PeakRate(std::uint64_t count) : count_(count) {}

  bool is_due() const { return now() - since_ >= span; }

  void sample(std::uint64_t count) {
    const std::chrono::duration<double> passed = std::max<SteadyTime::duration>(now() - since_, span);
    peak = std::max(peak, static_cast<std::int64_t>(static_cast<double>(count - count_) / passed.count()));
    count_ = count;
    since_ = now();
  }

  std::int64_t peak = 0;

 private:
  static constexpr Millis span{50};

  std::uint64_t count_;
  SteadyTime since_ = now();
};

}  // namespace

std::string blip(Context& context) {
  const LockScenario scenario(context, long_session);
  const auto& [holder, lock, rival, before, watch] = scenario;

  holder.client.sync().check();
  const SteadyTime cut_at = now();
  context.proxy().refuse();
  context.note("the network is cut");
  context.await(holder.client, State::suspended);
  context.require(lock.state() == LockState::may_be_lost, "cut off, the lock calls itself {}", name_of(lock.state()));
  context.note("the client is suspended, and its lock may be lost");

  context.sleep_for(std::min(context.settings.session_timeout / 2, before.session_timeout / 4));
  context.proxy().heal();
  context.note("the network is back");
  context.await(holder.client, State::connected);
  const std::int64_t away = context.figure("away_ms", ms_since(cut_at));
  context.require(holder.client.status().session.id == before.session.id, "the session ended in a cut of {} ms", away);
  context.note("the client is connected, in the same session");

  const auto member = context.observer().exists("/member").value();
  context.require(member && member->ephemeral_owner == before.session.id && watch.backlog() == 0,
                  "the ephemeral node did not outlast the cut");
  context.require(lock.state() == LockState::held && !rival.was_granted(), "the lock did not outlast the cut");
  lock.release();
  rival.await_grant(context, "the rival has the released lock");
  context.note("the holder releases the lock, and only now the rival has it");
  return fmt::format("session, node and lock outlasted {} ms away", away);
}

std::string expiry(Context& context) {
  const LockScenario scenario(context, context.settings.session_timeout);
  const auto& [holder, lock, rival, before, watch] = scenario;
  const Millis timeout = before.session_timeout;
  // ZooKeeper rounds an expiry up to the next tick, which is at most half a timeout. Two more seconds allow for a busy
  // machine.
  const Millis latest = timeout * 3 / 2 + Millis(2'000);

  const SteadyTime last_request = now();
  holder.client.sync().check();
  context.proxy().black_hole();
  const SteadyTime cut_at = now();
  context.note("the network falls silent");

  context.await("the holder doubts its lock", [&] { return scenario.has_holder_stopped(context); }, latest);
  context.note("the holder stops: its lock is no longer certain");

  const auto has_heard = [&] {
    const bool is_late = now() - cut_at > latest;
    if (scenario.watch.backlog() > 0) return true;
    context.require(!is_late, "{} ms after the cut no watcher has heard of an expiry", latest.count());
    return false;
  };
  context.await("a watcher hears", has_heard, latest);
  const std::int64_t silence = context.figure("expired_after_ms", ms_since(last_request));
  context.require(watch.next()->type == EventType::deleted, "the watcher heard something other than a deletion");
  context.require(silence >= timeout.count(), "the session ended early, after {} ms", silence);
  context.note("a watcher hears that the ephemeral node is deleted");
  rival.await_grant(context, "the rival has the lock");
  context.await("the holder knows that its lock is lost", [&] { return scenario.lock.state() == LockState::lost; });
  context.note("the rival has the lock, and the old holder knows that it is lost");

  context.proxy().refuse();
  context.proxy().heal();
  context.note("the network is back");
  context.await(holder.client, State::connected);
  context.require(holder.client.status().session.id != before.session.id, "the expired session came back");
  holder.client.create("/member", {}, CreateMode::ephemeral).check();
  context.note("the client has a new session, and has made its node again");
  return fmt::format("a timeout of {} ms ended the session after {} ms of silence", timeout.count(), silence);
}

std::string one_way(Context& context) {
  const LockScenario scenario(context, context.settings.session_timeout);
  const Millis timeout = scenario.before.session_timeout;
  context.observer().create("/news").check();
  const Watch news = scenario.holder.client.make_watch();
  scenario.holder.client.add_watch("/news", WatchMode::persistent, news).check();

  context.proxy().black_hole(testing::Direction::to_server);
  const SteadyTime cut_at = now();
  context.note("the way from the holder to the server is cut, and a node that it watches keeps changing");
  const auto await_under_events = [&](std::string_view what, const std::function<bool()>& condition) {
    SteadyTime next_change;
    const auto change_and_look = [&] {
      if (now() >= next_change) {
        context.observer().set("/news", {}).check();
        next_change = now() + timeout / 20;
      }
      return condition();
    };
    context.await(what, change_and_look, 2 * timeout);
    return ms_since(cut_at);
  };

  const std::int64_t stopped =
      await_under_events("the holder doubts its lock", [&] { return scenario.has_holder_stopped(context); });
  const std::int64_t events = context.figure("events", static_cast<std::int64_t>(news.backlog()));
  context.require(events > 0, "no event reached the holder after the cut");
  context.note("the holder stops, though it has had {} events since", events);

  const std::int64_t passed_on = await_under_events("the rival has the lock", [&] {
    const bool has_rival = scenario.rival.was_granted();
    return scenario.has_holder_stopped(context) && has_rival;
  });
  context.note("the session has expired, and the rival has the lock");
  context.proxy().refuse();
  return fmt::format("the holder stopped {} ms after the cut, and the rival had the lock after {} ms",
                     context.figure("stopped_after_ms", stopped), context.figure("passed_on_after_ms", passed_on));
}

std::string storm(Context& context) {
  const ClientGroup group(context, context.settings.clients);
  const std::vector<Client>& clients = group.clients();
  const std::size_t size = clients.size();
  context.observer().create("/news").check();
  std::vector<Watch> watches;
  std::vector<Status> before;
  for (const Client& client : clients) {
    client.get("/news", watches.emplace_back(client.make_watch())).check();
    before.push_back(client.status());
  }
  context.note("{} clients each have a session and a watch", context.figure("clients", std::ssize(clients)));

  const std::uint64_t requests_before = group.traffic().requests;
  const Status observer_before = context.observer().status();
  const auto is_back = [](const Client& client, const Status& old) {
    const Status status = client.status();
    return status.state == State::connected && status.changes > old.changes;
  };
  group.cut();
  const SteadyTime cut_at = now();
  PeakRate rate(requests_before);
  context.note("every connection is cut");

  std::size_t back = 0;
  context.await("all the clients are back", [&] {
    if (rate.is_due()) rate.sample(group.traffic().requests);
    while (back < size && is_back(clients[back], before[back])) ++back;
    return back == size && is_back(context.observer(), observer_before);
  });
  const std::int64_t recovery = context.figure("recovery_ms", ms_since(cut_at));
  const std::uint64_t requests = group.traffic().requests;
  rate.sample(requests);
  context.note("all are back, by {} requests besides the handshakes",
               context.figure("requests", static_cast<std::int64_t>(requests - requests_before)));

  std::size_t lost = 0;
  for (std::size_t i = 0; i < size; ++i) lost += clients[i].status().session.id != before[i].session.id ? 1 : 0;
  context.require(lost == 0, "{} of {} sessions were lost", lost, size);

  context.observer().set("/news", "all clear").check();
  for (const Watch& watch : watches) {
    context.await("every restored watch has fired", [&] { return watch.backlog() > 0; });
    watch.next().check();
  }
  context.note("a write reaches every watch");
  return fmt::format("{} clients were back in {} ms, at a peak of {} requests a second", size, recovery,
                     context.figure("peak_requests_per_second", rate.peak));
}

}  // namespace rookery::drills
