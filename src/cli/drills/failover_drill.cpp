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
  void await_progress(const Context& context, std::string_view what) const {
    const int goal = acknowledged_ + 20;
    context.await(what,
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
Client connect_to(const Context& context, testing::Ensemble& ensemble, int id) {
  std::optional<Client> client;
  context.await("a client picks the leader", [&] {
    client = context.connect(ensemble.address());
    return client->status().server == ensemble.member(id).address();
  });
  return *client;
}

std::string lose_leader(Context& context, testing::Ensemble& ensemble, int leader, const std::vector<int>& survivors) {
  const Contender holder(context, context.connect());
  const Grant& lock = holder.await_grant(context);
  const Contender rival(context, context.connect(ensemble.member(survivors.back()).address()));
  rival.await_turn_after(context, lock);
  const Client leaders_client = connect_to(context, ensemble, leader);
  leaders_client.create("/member", {}, CreateMode::ephemeral).check();
  context.note("member {} of {} leads, and has a client with an ephemeral node", leader, ensemble.size());

  Writer writer(holder.client, "/count");
  writer.await_progress(context, "writes flow");
  context.note("on member {} a lock's holder keeps writing; on member {} a rival waits", survivors.front(),
               survivors.back());
  const auto changes_of_state = [&] { return holder.client.status().changes + rival.client.status().changes; };
  const std::uint64_t changes_before = changes_of_state();
  const Status status_before = leaders_client.status();

  context.note("the leader dies");
  ensemble.member(leader).crash();
  writer.await_progress(context, "writes flow again");
  const auto [pause, error] = writer.stop();
  context.require(error == Error::ok, "a write through a survivor ended with {}", name_of(error));
  context.note("writes flow again, and member {} leads", ensemble.wait_for_leader(context.settings.step_timeout));

  context.await("the leader's client has moved", [&] {
    const Status status = leaders_client.status();
    return status.state == State::connected && status.server != status_before.server;
  });
  context.require(
      leaders_client.status().session.id == status_before.session.id && leaders_client.exists("/member").value(),
      "the leader's client lost its session");
  context.note("the old leader's client has moved, with its session and its node");

  rival.client.sync().check();
  const int applied = rival.client.get("/count")->stat.version;
  context.require(applied == writer.acknowledged(), "{} writes were acknowledged, and {} took effect",
                  writer.acknowledged(), applied);
  context.note("each of the {} acknowledged writes took effect once", context.figure("writes", applied));
  context.require(changes_of_state() == changes_before, "a connection to a survivor was dropped");
  context.require(lock.state() == recipes::LockState::held && !rival.was_granted(), "the lock did not live on");
  lock.release();
  rival.await_grant(context, "the rival has the released lock");
  context.note("the holder releases the lock, and only now the rival has it");
  return fmt::format("writes paused for {} ms; the sessions, the lock and the survivors' connections lived on",
                     context.figure("pause_ms", pause.count()));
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
  Context context(ensemble.member(survivors.front()).address(), settings, report);
  context.perform([&] { return lose_leader(context, ensemble, leader, survivors); });
}

}  // namespace rookery::drills
