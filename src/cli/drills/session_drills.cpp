// Drills for what happens to a session when the network is cut.

#include <algorithm>

#include "cli/drills/catalogue.hpp"
#include "cli/drills/contender.hpp"
#include "cli/drills/crowd.hpp"

namespace rookery::drills {
namespace {

using recipes::LockState;

/// The setup that these drills share. A client behind the proxy has an ephemeral node and a lock. The observer watches
/// the node, and a rival waits for the lock.
struct Tenancy {
  Tenancy(Stage& stage, Millis session_timeout)
      : holder(stage, stage.connect_by_proxy(session_timeout)),
        lock(holder.await_grant(stage)),
        rival(stage, stage.connect()),
        before(holder.client.status()),
        watch(stage.observer().make_watch()) {
    holder.client.create("/member", {}, CreateMode::ephemeral).check();
    stage.observer().get("/member", watch).check();
    rival.await_turn_after(stage, lock);
    stage.note("a session with a timeout of {} ms has an ephemeral node and a lock; a rival waits",
               stage.figure("session_timeout_ms", before.session_timeout.count()));
  }

  /// Whether the holder has stopped considering its lock held. Fails the drill if the rival has the lock before that.
  bool has_holder_stopped(const Stage& stage) const {
    const bool has_rival = rival.was_granted();
    const bool believes = lock.state() == LockState::held;
    stage.require(!(has_rival && believes), "the rival has the lock, and the holder still believes in it");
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

std::string blip(Stage& stage) {
  const Tenancy tenancy(stage, long_session);
  const auto& [holder, lock, rival, before, watch] = tenancy;

  holder.client.sync().check();
  const SteadyTime cut_at = now();
  stage.proxy().refuse();
  stage.note("the network is cut");
  stage.await(holder.client, State::suspended);
  stage.require(lock.state() == LockState::may_be_lost, "cut off, the lock calls itself {}", name_of(lock.state()));
  stage.note("the client is suspended, and its lock may be lost");

  stage.let_pass(std::min(stage.settings.session_timeout / 2, before.session_timeout / 4));
  stage.proxy().heal();
  stage.note("the network is back");
  stage.await(holder.client, State::connected);
  const std::int64_t away = stage.figure("away_ms", ms_since(cut_at));
  stage.require(holder.client.status().session.id == before.session.id, "the session ended in a cut of {} ms", away);
  stage.note("the client is connected, in the same session");

  const auto member = stage.observer().exists("/member").value();
  stage.require(member && member->ephemeral_owner == before.session.id && watch.backlog() == 0,
                "the ephemeral node did not outlast the cut");
  stage.require(lock.state() == LockState::held && !rival.was_granted(), "the lock did not outlast the cut");
  lock.release();
  rival.await_grant(stage, "the rival has the released lock");
  stage.note("the holder releases the lock, and only now the rival has it");
  return fmt::format("session, node and lock outlasted {} ms away", away);
}

std::string expiry(Stage& stage) {
  const Tenancy tenancy(stage, stage.settings.session_timeout);
  const auto& [holder, lock, rival, before, watch] = tenancy;
  const Millis timeout = before.session_timeout;
  // ZooKeeper rounds an expiry up to the next tick, which is at most half a timeout. Two more seconds allow for a busy
  // machine.
  const Millis latest = timeout * 3 / 2 + Millis(2'000);

  const SteadyTime last_request = now();
  holder.client.sync().check();
  stage.proxy().black_hole();
  const SteadyTime cut_at = now();
  stage.note("the network falls silent");

  stage.await("the holder doubts its lock", [&] { return tenancy.has_holder_stopped(stage); }, latest);
  stage.note("the holder stops: its lock is no longer certain");

  const auto has_heard = [&] {
    const bool is_late = now() - cut_at > latest;
    if (tenancy.watch.backlog() > 0) return true;
    stage.require(!is_late, "{} ms after the cut no watcher has heard of an expiry", latest.count());
    return false;
  };
  stage.await("a watcher hears", has_heard, latest);
  const std::int64_t silence = stage.figure("expired_after_ms", ms_since(last_request));
  stage.require(watch.next()->type == EventType::deleted, "the watcher heard something other than a deletion");
  stage.require(silence >= timeout.count(), "the session ended early, after {} ms", silence);
  stage.note("a watcher hears that the ephemeral node is deleted");
  rival.await_grant(stage, "the rival has the lock");
  stage.await("the holder knows that its lock is lost", [&] { return tenancy.lock.state() == LockState::lost; });
  stage.note("the rival has the lock, and the old holder knows that it is lost");

  stage.proxy().refuse();
  stage.proxy().heal();
  stage.note("the network is back");
  stage.await(holder.client, State::connected);
  stage.require(holder.client.status().session.id != before.session.id, "the expired session came back");
  holder.client.create("/member", {}, CreateMode::ephemeral).check();
  stage.note("the client has a new session, and has made its node again");
  return fmt::format("a timeout of {} ms ended the session after {} ms of silence", timeout.count(), silence);
}

std::string one_way(Stage& stage) {
  const Tenancy tenancy(stage, stage.settings.session_timeout);
  const Millis timeout = tenancy.before.session_timeout;
  stage.observer().create("/news").check();
  const Watch news = tenancy.holder.client.make_watch();
  tenancy.holder.client.add_watch("/news", WatchMode::persistent, news).check();

  stage.proxy().black_hole(testing::Direction::to_server);
  const SteadyTime cut_at = now();
  stage.note("the way from the holder to the server is cut, and a node that it watches keeps changing");
  const auto await_under_events = [&](std::string_view what, const std::function<bool()>& condition) {
    SteadyTime next_change;
    const auto change_and_look = [&] {
      if (now() >= next_change) {
        stage.observer().set("/news", {}).check();
        next_change = now() + timeout / 20;
      }
      return condition();
    };
    stage.await(what, change_and_look, 2 * timeout);
    return ms_since(cut_at);
  };

  const std::int64_t stopped =
      await_under_events("the holder doubts its lock", [&] { return tenancy.has_holder_stopped(stage); });
  const std::int64_t events = stage.figure("events", static_cast<std::int64_t>(news.backlog()));
  stage.require(events > 0, "no event reached the holder after the cut");
  stage.note("the holder stops, though it has had {} events since", events);

  const std::int64_t passed_on = await_under_events("the rival has the lock", [&] {
    const bool has_rival = tenancy.rival.was_granted();
    return tenancy.has_holder_stopped(stage) && has_rival;
  });
  stage.note("the session has expired, and the rival has the lock");
  stage.proxy().refuse();
  return fmt::format("the holder stopped {} ms after the cut, and the rival had the lock after {} ms",
                     stage.figure("stopped_after_ms", stopped), stage.figure("passed_on_after_ms", passed_on));
}

std::string storm(Stage& stage) {
  const Crowd crowd(stage, stage.settings.clients);
  const std::vector<Client>& clients = crowd.clients();
  const std::size_t size = clients.size();
  stage.observer().create("/news").check();
  std::vector<Watch> watches;
  std::vector<Status> before;
  for (const Client& client : clients) {
    client.get("/news", watches.emplace_back(client.make_watch())).check();
    before.push_back(client.status());
  }
  stage.note("{} clients each have a session and a watch", stage.figure("clients", std::ssize(clients)));

  const std::uint64_t requests_before = crowd.traffic().requests;
  const Status observer_before = stage.observer().status();
  const auto is_back = [](const Client& client, const Status& old) {
    const Status status = client.status();
    return status.state == State::connected && status.changes > old.changes;
  };
  crowd.cut();
  const SteadyTime cut_at = now();
  PeakRate rate(requests_before);
  stage.note("every connection is cut");

  std::size_t back = 0;
  stage.await("all the clients are back", [&] {
    if (rate.is_due()) rate.sample(crowd.traffic().requests);
    while (back < size && is_back(clients[back], before[back])) ++back;
    return back == size && is_back(stage.observer(), observer_before);
  });
  const std::int64_t recovery = stage.figure("recovery_ms", ms_since(cut_at));
  const std::uint64_t requests = crowd.traffic().requests;
  rate.sample(requests);
  stage.note("all are back, by {} requests besides the handshakes",
             stage.figure("requests", static_cast<std::int64_t>(requests - requests_before)));

  std::size_t lost = 0;
  for (std::size_t i = 0; i < size; ++i) lost += clients[i].status().session.id != before[i].session.id ? 1 : 0;
  stage.require(lost == 0, "{} of {} sessions were lost", lost, size);

  stage.observer().set("/news", "all clear").check();
  for (const Watch& watch : watches) {
    stage.await("every restored watch has fired", [&] { return watch.backlog() > 0; });
    watch.next().check();
  }
  stage.note("a write reaches every watch");
  return fmt::format("{} clients were back in {} ms, at a peak of {} requests a second", size, recovery,
                     stage.figure("peak_requests_per_second", rate.peak));
}

}  // namespace rookery::drills
