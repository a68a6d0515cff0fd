#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <future>

#include "base/clock.hpp"
#include "cli/commands/supervisor.hpp"
#include "cli/interrupt.hpp"
#include "cli/json_line.hpp"
#include "cli/listing.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"
#include "rookery/recipes/mutex.hpp"

namespace rookery::cli {
namespace {

using namespace std::chrono_literals;
using recipes::Lock;
using recipes::LockState;

// Like the statuses of timeout(1), these avoid the values that commands commonly exit with.
constexpr int lost_status = 123;
constexpr int busy_status = 124;
constexpr int failed_status = 125;

struct Arguments : NodeArguments {
  std::vector<std::string> command;
  std::optional<double> wait_seconds;
  bool is_shared = false;
  bool is_exclusive = false;
  std::optional<int> leases;
  std::optional<std::string> acl;
  int session_timeout_ms = 15'000;
};

/// The data of our lock node, which tells someone who inspects the queue which process it belongs to.
std::string contender_name() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{} pid {}", host.data(), getpid());
}

recipes::Lockable lockable_of(const Arguments& arguments, const Client& client, const std::optional<Acl>& acl) {
  if (arguments.leases) return recipes::Semaphore(client, arguments.path, *arguments.leases, contender_name(), acl);
  if (!arguments.is_shared && !arguments.is_exclusive)
    return recipes::Mutex(client, arguments.path, contender_name(), acl);
  const recipes::SharedMutex mutex(client, arguments.path, contender_name(), acl);
  return arguments.is_shared ? mutex.reader() : mutex.writer();
}

/// Waits for the lock. SIGINT or SIGTERM cancels the wait, so that our node does not stay in the queue.
Outcome<Lock> acquire(const recipes::Lockable& lockable, std::optional<double> wait_seconds) {
  catch_interrupts();
  std::promise<Outcome<Lock>> promise;
  std::future<Outcome<Lock>> future = promise.get_future();
  const Ticket ticket = lockable.submit_acquire(
      [promise = std::move(promise)](Outcome<Lock> outcome) mutable { promise.set_value(std::move(outcome)); }, {},
      wait_seconds ? Millis(static_cast<Millis::rep>(*wait_seconds * 1'000)) : forever);
  while (future.wait_for(50ms) != std::future_status::ready) {
    if (was_interrupted) ticket.cancel();
  }
  return future.get();
}

/// Computes the deadlines by which the command must be stopped.
///
/// The lock's state alone is not enough: it can stay `held` until too little time is left to end the command
/// gracefully. So this class sends a request every eighth of the session timeout. If the request is answered, the
/// session is certain to live for three quarters of the timeout from when the request was sent. It is not the full
/// timeout, because a member may answer on the basis of a confirmation from the leader that is a quarter of the timeout
/// old.
class DeadlineTracker {
 public:
  DeadlineTracker(const Lock& lock, Client client)
      : lock_(lock), client_(std::move(client)), timeout_(client_.status().session_timeout) {
    send_probe();
    probe_.wait();
  }

  Millis renewal_interval() const { return std::min(timeout_ / 40, 50ms); }

  /// Returns the new deadlines. If the lock is lost, they have already passed. While the lock is in doubt, returns
  /// nullopt, so that the previous deadlines stay in force.
  std::optional<Deadlines> next() {
    // Read the clock before the lock's state. If the process pauses in between, the deadlines are then too early rather
    // than too late.
    const Instant now = current_time();
    if (probe_.valid() && probe_.wait_for(0s) == std::future_status::ready) {
      const Error error = probe_.get().error;
      if (error == Error::ok || error == Error::no_auth) alive_at_ = probe_sent_at_;
    }
    if (!probe_.valid() && now >= alive_at_ + timeout_ / 8 && lock_.is_held()) send_probe();
    const LockState state = lock_.state();
    if (state == LockState::may_be_lost) return std::nullopt;
    if (state != LockState::held) return Deadlines();
    return Deadlines{std::min(now + timeout_ / 6, alive_at_ + timeout_ / 2),
                     std::min(now + timeout_ / 4, alive_at_ + timeout_ * 2 / 3)};
  }

 private:
  void send_probe() {
    probe_sent_at_ = current_time();
    probe_ = send(client_, op::Exists(lock_.path()));
  }

  const Lock& lock_;
  Client client_;
  Millis timeout_;
  Pending<op::Exists> probe_;
  Instant probe_sent_at_;
  Instant alive_at_;  ///< When the last answered request was sent.
};

int run_under(const Lock& lock, const Client& client, const Supervisor& supervisor, const Arguments& arguments) {
  // Waiting for a change makes the lock watch its own node, so it notices if somebody deletes the node.
  lock.submit_wait_for_change(LockState::held, [](const Outcome<LockState>& /*ignored*/) {});
  if (arguments.json) JsonLine().add("path", lock.path()).add("token", lock.token()).print();
  flush_output();

  DeadlineTracker tracker(lock, client);
  supervisor.start(tracker.next().value_or(Deadlines()),
                   {fmt::format("ROOKERY_FENCING_TOKEN={}", to_int(lock.token())), "ROOKERY_LOCK_NODE=" + lock.path()});
  // The signal arrived after the lock was granted but before forwarding began, so send it again.
  if (was_interrupted) std::raise(SIGTERM);
  std::optional<Supervisor::Result> result = supervisor.wait(tracker.renewal_interval());
  while (!result) {
    if (const std::optional<Deadlines> deadlines = tracker.next()) supervisor.renew(*deadlines);
    result = supervisor.wait(tracker.renewal_interval());
  }

  const bool is_lost = lock.state() == LockState::lost;
  if (result->was_stopped) {
    print_error(
        fmt::format("{}: the lock {} lost, so the command was stopped", arguments.path, is_lost ? "is" : "may be"));
    return lost_status;
  }
  if (is_lost || lock.release(arguments.access.timeout()).error == Error::no_node) {
    print_error(
        fmt::format("{}: the lock was lost as the command ended, with status {}", arguments.path, result->status));
    return lost_status;
  }
  return result->status;
}

int lock(const Arguments& arguments) {
  if (int{arguments.is_shared} + int{arguments.is_exclusive} + int{arguments.leases.has_value()} > 1)
    fail_usage("give only one of --read, --write and --leases");
  const std::optional<Acl> acl = arguments.acl ? std::optional(parse_acl(*arguments.acl)) : std::nullopt;
  Access access = arguments.access;
  access.session_timeout = Millis(arguments.session_timeout_ms);
  try {
    const Supervisor supervisor(arguments.command);
    const Client client = connect(access, Login::if_given);
    Outcome<Lock> granted = acquire(lockable_of(arguments, client, acl), arguments.wait_seconds);
    if (was_interrupted) return interrupted_status;
    if (granted.error == Error::operation_timeout && client.status().state == State::connected) {
      print_error(fmt::format("{}: others hold the lock", arguments.path));
      return busy_status;
    }
    return run_under(reply_of(std::move(granted), arguments.path), client, supervisor, arguments);
  } catch (const std::exception& failure) {
    throw CommandError(failed_status, failure.what());
  }
}

}  // namespace

Command lock_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      .name = "lock",
      .summary = "Run a command while holding a lock, and stop it if the lock may be lost",
      .options = arguments->options({
          required(arguments->path_option("The lock's directory, which is made if it is missing")),
          required({"COMMAND", "", &arguments->command, "After --, with its arguments"}),
          {"-w,--wait", "S", &arguments->wait_seconds, "Give up after this long; 0 only tries. By default for ever"},
          {"--read", "", &arguments->is_shared, "Take a read-write lock, together with other readers"},
          {"--write", "", &arguments->is_exclusive, "Take a read-write lock, alone"},
          {"--leases", "N", &arguments->leases, "Take one of a semaphore's N leases", 1},
          {"--session-timeout", "MS", &arguments->session_timeout_ms, "How long the lock outlives a holder that dies",
           200},
          acl_option(arguments->acl),
      }),
      .run = on_node(arguments, lock),
      .examples = {{"rookery lock /locks/migrate -- ./migrate.sh", "Wait for the lock, and run"},
                   {"rookery lock /locks/nightly --wait 0 -- ./nightly.sh",
                    "From cron on many machines: one at a time"},
                   {"rookery lock /locks/deploy -- sh -c 'deploy --token $ROOKERY_FENCING_TOKEN'", "With fencing"}},
      .details =
          "The command gets ROOKERY_FENCING_TOKEN, a number above that of every earlier holder, and ROOKERY_LOCK_NODE. "
          "If the connection is broken for a sixth of the session timeout or silent for half, or this process is "
          "killed, the command and all that it started get SIGTERM, and SIGKILL before anyone else can have the lock. "
          "The exit status is the command's, or 123 if the lock was lost or in doubt, 124 if --wait ran out, 125 if "
          "rookery failed, and 126 or 127 if the command could not start.",
  };
}

}  // namespace rookery::cli
