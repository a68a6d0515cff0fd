// The drill that crashes an ensemble's leader and checks the effect on clients.

#include <algorithm>
#include <future>

#include "cli/drills/catalogue.hpp"
#include "cli/drills/contender.hpp"
#include "rookery/testing.hpp"

namespace rookery::drills {
namespace {

/// Creates a node and then sets it repeatedly, one write at a time, on a thread of its own.
class Writer {
 public:
  struct Result {
    Millis longest_pause{};
    Error error = Error::ok;
  };

  Writer(const Client& client, const std::string& path)
      : result_(std::async(std::launch::async, [this, client, path] { return write(client, path); })) {}
  Writer(const Writer&) = delete;
  ~Writer() { is_stopping_ = true; }

  int acknowledged() const { return acknowledged_; }

  /// Waits until 20 more writes have been acknowledged, or one has failed.
  void await_progress(const Stage& stage, std::string_view what) const {
    const int goal = acknowledged_ + 20;
    stage.await(what,
                [&] { return acknowledged_ >= goal || result_.wait_for(Millis(0)) == std::future_status::ready; });
  }

  Result stop() {
    is_stopping_ = true;
    return result_.get();
  }

 private:
  Result write(const Client& client, const std::string& path) {
    Result result{.error = client.create(path).error};
    while (!is_stopping_ && result.error == Error::ok) {
      const SteadyTime sent = now();
      result.error = client.set(path, {}).error;
      result.longest_pause = std::max(result.longest_pause, Millis(ms_since(sent)));
      if (result.error == Error::ok) ++acknowledged_;
    }
    return result;
  }

  std::atomic<bool> is_stopping_ = false;
  std::atomic<int> acknowledged_ = 0;
  std::future<Result> result_;
};

/// Returns a client that has every member in its connect string and is connected to member `id`. A client picks its
/// server at random, so this retries until one picks that member.
Client connect_to(const Stage& stage, testing::Ensemble& ensemble, int id) {
  std::optional<Client> client;
  stage.await("a client picks the leader", [&] {
    client = stage.connect(ensemble.address());
    return client->status().server == ensemble.member(id).address();
  });
  return *client;
}

std::string lose_leader(Stage& stage, testing::Ensemble& ensemble, int leader, const std::vector<int>& survivors) {
  const Contender holder(stage, stage.connect());
  const Grant& lock = holder.await_grant(stage);
  const Contender rival(stage, stage.connect(ensemble.member(survivors.back()).address()));
  rival.await_turn_after(stage, lock);
  const Client stray = connect_to(stage, ensemble, leader);
  stray.create("/member", {}, CreateMode::ephemeral).check();
  stage.note("member {} of {} leads, and has a client with an ephemeral node", leader, ensemble.size());

  Writer writer(holder.client, "/count");
  writer.await_progress(stage, "writes flow");
  stage.note("on member {} a lock's holder keeps writing; on member {} a rival waits", survivors.front(),
             survivors.back());
  const auto changes_of_state = [&] { return holder.client.status().changes + rival.client.status().changes; };
  const std::uint64_t changes_before = changes_of_state();
  const Status stray_before = stray.status();

  stage.note("the leader dies");
  ensemble.member(leader).crash();
  writer.await_progress(stage, "writes flow again");
  const auto [pause, error] = writer.stop();
  stage.require(error == Error::ok, "a write through a survivor ended with {}", name_of(error));
  stage.note("writes flow again, and member {} leads", ensemble.wait_for_leader(stage.settings.patience));

  stage.await("the leader's client has moved", [&] {
    const Status status = stray.status();
    return status.state == State::connected && status.server != stray_before.server;
  });
  stage.require(stray.status().session.id == stray_before.session.id && stray.exists("/member").value(),
                "the leader's client lost its session");
  stage.note("the old leader's client has moved, with its session and its node");

  rival.client.sync().check();
  const int applied = rival.client.get("/count")->stat.version;
  stage.require(applied == writer.acknowledged(), "{} writes were acknowledged, and {} took effect",
                writer.acknowledged(), applied);
  stage.note("each of the {} acknowledged writes took effect once", stage.figure("writes", applied));
  stage.require(changes_of_state() == changes_before, "a connection to a survivor was dropped");
  stage.require(lock.state() == recipes::LockState::held && !rival.was_granted(), "the lock did not live on");
  lock.release();
  rival.await_grant(stage, "the rival has the released lock");
  stage.note("the holder releases the lock, and only now the rival has it");
  return fmt::format("writes paused for {} ms; the sessions, the lock and the survivors' connections lived on",
                     stage.figure("pause_ms", pause.count()));
}

}  // namespace

void failover(const Settings& settings, Report& report) {
  if (settings.server) {
    report.verdict = Verdict::skipped;
    report.reason = "this stops a leader, so it runs only on a scratch ensemble";
    return;
  }
  testing::Ensemble ensemble(settings.members);
  const int leader = ensemble.wait_for_leader();
  std::vector<int> survivors;
  for (int id = 1; id <= ensemble.size(); ++id) {
    if (id != leader) survivors.push_back(id);
  }
  Stage stage(ensemble.member(survivors.front()).address(), settings, report);
  stage.perform([&] { return lose_leader(stage, ensemble, leader, survivors); });
}

}  // namespace rookery::drills
