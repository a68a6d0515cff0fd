// Drills for cached configuration. The configuration here is a single number, which each new version increases.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include "cli/drills/catalogue.hpp"

namespace rookery::drills {
namespace {

constexpr const char* node = "/config";

int parse_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) throw std::invalid_argument("not a number");
  return number;
}

/// Blocks every thread that calls `pass` until `open` is called.
class Gate {
 public:
  void pass() {
    was_reached = true;
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [this] { return is_open_; });
  }

  void open() {
    const std::lock_guard lock(mutex_);
    is_open_ = true;
    opened_.notify_all();
  }

  std::atomic<bool> was_reached = false;

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool is_open_ = false;
};

/// Stands for an application that caches the node, whose first value is 1. Its parser or its listener can be made to
/// block on a chosen value until `gate` is opened.
class Application {
 public:
  struct Slow {
    std::optional<int> to_parse;
    std::optional<int> to_hear;
  };

  Application(Context& context, const Client& client, Slow slow) : context_(context) {
    const auto parse = [this, slow](std::string_view text) {
      const int number = parse_number(text);
      if (number == slow.to_parse) gate.pass();
      return number;
    };
    const auto listener = [this, slow](int number) {
      if (number == slow.to_hear) gate.pass();
      const std::lock_guard lock(mutex_);
      heard_.push_back(number);
    };
    context.observer().create(node, "1").check();
    cache = context.settings.implementations.make_cache(client, node, {parse, listener});
  }
  Application(const Application&) = delete;
  ~Application() { stop(); }

  void await_in_effect(int number) const {
    context_.await(fmt::format("{} is in effect", number), [&] { return cache->current() == number; });
  }

  void await_heard(int number) const {
    context_.await(fmt::format("the listener has heard {}", number), [&] {
      const std::lock_guard lock(mutex_);
      return std::ranges::find(heard_, number) != heard_.end();
    });
  }

  /// Waits until the listener has been called with `newest`, stops the cache, and returns all the values that the
  /// listener saw. Fails the drill if the values ever decreased.
  std::string finish_at(int newest) {
    await_heard(newest);
    stop();
    std::string heard = fmt::format("{}", fmt::join(heard_, ", "));
    context_.require(std::ranges::is_sorted(heard_), "the value went back: the listener heard {}", heard);
    return heard;
  }

  Gate gate;
  std::unique_ptr<NumberCache> cache;

 private:
  void stop() {
    gate.open();
    cache.reset();
  }

  const Context& context_;
  mutable std::mutex mutex_;
  std::vector<int> heard_;
};

void publish(const Context& context, int number) { context.observer().set(node, std::to_string(number)).check(); }

}  // namespace

std::string slow_listener(Context& context) {
  const Client client = context.connect();
  Application application(context, client, {.to_hear = 1});
  context.await("the listener is called", [&] { return application.gate.was_reached.load(); });
  context.note("the listener is told of 1, and blocks");

  constexpr int newest = 4;
  for (int number = 2; number <= newest; ++number) {
    publish(context, number);
    application.await_in_effect(number);
    context.note("{} is published, and readers of the cache have it", number);
  }
  application.gate.open();
  context.note("the listener returns");
  return fmt::format("the listener heard {}, and so ended at the newest", application.finish_at(newest));
}

std::string stale_reply(Context& context) {
  if (context.settings.client.tls || context.settings.client.sasl)
    Context::end(Verdict::skipped, "the proxy cannot end a session that uses TLS or SASL");
  const Client client = context.connect_by_proxy();
  Application application(context, client, {.to_parse = 2});
  application.await_heard(1);
  const Status before = client.status();
  publish(context, 2);
  context.await("the reply with 2 arrives", [&] { return application.gate.was_reached.load(); });
  context.note("1 is in effect; the reply with 2 has arrived, and is stuck in the parser");

  context.proxy().refuse();
  context.require(context.proxy().expire_sessions() == 1, "the proxy found no session to expire");
  context.observer().remove(node).check();
  context.observer().create(node, "3").check();
  context.note("the session is expired; the node is deleted, and made again with 3 at version 0");
  context.proxy().heal();
  context.await("the client has a new session", [&] {
    const Status status = client.status();
    return status.state == State::connected && status.generation > before.generation;
  });
  context.note("the client has a new session");

  // Give a faulty cache time to apply the new session's value before the old reply, which would then overwrite it.
  context.sleep_for(context.settings.session_timeout / 4);
  application.gate.open();
  context.note("the old reply goes on");
  application.await_heard(3);
  context.note("3 is in effect");
  publish(context, 4);
  return fmt::format("the listener heard {}: the old reply did not replace the new session's",
                     application.finish_at(4));
}

std::string bad_config(Context& context) {
  const Client client = context.connect();
  Application application(context, client, {});
  application.await_heard(1);
  context.note("1 is in effect");

  const NumberCache& cache = *application.cache;
  const auto survive = [&](std::string_view fault, const std::function<Error()>& cause) {
    const std::string old_problem = cache.problem();
    context.require(cause() == Error::ok, "the node could not be changed");
    context.await("the problem is reported", [&] { return cache.problem() != old_problem || cache.current() != 1; });
    context.require(cache.current() == 1, "{}, and the last good version is no longer in effect", fault);
    context.note("{}: 1 stays in effect, and the status says \"{}\"", fault, cache.problem());
  };
  survive("\"two\" is published", [&] { return context.observer().set(node, "two").error; });
  survive("the node is deleted", [&] { return context.observer().remove(node).error; });

  context.observer().create(node, "2").check();
  application.await_in_effect(2);
  context.await("the problem is cleared", [&] { return cache.problem().empty(); });
  context.note("2 is published, and takes effect");
  return fmt::format("the last good version stayed in use, and the listener heard {}", application.finish_at(2));
}

}  // namespace rookery::drills
