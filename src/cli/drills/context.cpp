#include "cli/drills/context.hpp"

#include <random>
#include <thread>

#include "base/check.hpp"
#include "client/address.hpp"
#include "rookery/path.hpp"

namespace rookery::drills {
namespace {

struct Ending {
  Verdict verdict;
  std::string reason;
};

std::string random_name() {
  std::random_device random;
  return fmt::format("/rookery-drill-{:08x}{:08x}", random(), random());
}

}  // namespace

bool is_watching(const Client& client, const std::string& path) { return client.call(op::IsWatched(path)).value(); }

Context::Context(std::string_view connect_string, const Settings& chosen, Report& report)
    : settings(chosen),
      report_(report),
      server_(client::parse_connect_string(connect_string).servers.front().text()),
      root_(client::parse_connect_string(connect_string).chroot.to_server(random_name())),
      observer_(dial({.session_timeout = long_session})) {
  try {
    await(observer_, State::connected);
  } catch (const Ending& ending) {
    if (ending.verdict == Verdict::skipped) throw Failure(ending.reason);
    const std::string problem = observer_.status().problem;
    throw Failure("cannot connect to " + (problem.empty() ? server_ + ": it does not answer" : problem));
  }
  const Error error = observer_.create("/").error;
  if (error == Error::no_node) throw Failure(fmt::format("{} has no node {}", server_, parent_of(root_)));
  if (error != Error::ok) throw Failure(fmt::format("cannot create {} on {}: {}", root_, server_, name_of(error)));
  began_ = now();
}

void Context::perform(const std::function<std::string()>& body) {
  try {
    report_.reason = body();
    report_.verdict = Verdict::passed;
  } catch (const Ending& ending) {
    report_.reason = ending.reason;
    report_.verdict = ending.verdict;
  } catch (const std::exception& error) {
    report_.reason = fmt::format("a step ended with {}", error.what());
    report_.verdict = Verdict::failed;
  }
  proxy_.reset();
  if (!settings.server) return;

  // The removal is retried, because one of the drill's requests or sessions may still be changing the subtree.
  constexpr int attempts = 3;
  Error error = remove_subtree("/");
  for (int attempt = 1; attempt < attempts && error != Error::ok && error != Error::operation_timeout; ++attempt) {
    error = remove_subtree("/");
  }
  if (error != Error::ok) caveat(fmt::format("{} could not be removed: {}", root_, name_of(error)));
}

Error Context::remove_subtree(const std::string& path) const {
  const Outcome<Children> children = observer_.get_children(path);
  Error error = children.error;
  for (const std::string& name : children.payload.names) {
    if (error == Error::ok) error = remove_subtree(child_path(path, name));
  }
  if (error == Error::ok) error = observer_.remove(path).error;
  return error == Error::no_node ? Error::ok : error;
}

std::uint16_t Context::server_port() const { return client::parse_address(server_).port; }

testing::Proxy& Context::proxy() { return proxy_ ? *proxy_ : proxy_.emplace(server_); }

Client Context::dial(Options options, std::string_view server) const {
  options.request_timeout = settings.step_timeout;
  options.tls = settings.client.tls;
  options.sasl = settings.client.sasl;
  options.credentials = settings.client.credentials;
  // TLS and Kerberos must check the server's name, even when the client connects to the proxy's address.
  const std::string& name = settings.client.server_name;
  options.server_name = name.empty() ? client::parse_address(server_).host : name;
  return Client(fmt::format("{}{}", server.empty() ? server_ : server, root_), std::move(options));
}

Client Context::connect(std::string_view server, Millis session_timeout) const {
  // With a short backoff the client reconnects promptly, so a cut lasts no longer than the drill intends.
  Client client = dial({.session_timeout = session_timeout, .max_backoff = Millis(100)}, server);
  await(client, State::connected);
  return client;
}

void Context::await(std::string_view what, const std::function<bool()>& condition, Millis extra_time) const {
  const Millis step_timeout = settings.step_timeout + extra_time;
  for (const SteadyTime deadline = now() + step_timeout;; std::this_thread::sleep_for(Millis(1))) {
    if (settings.interrupted != nullptr && *settings.interrupted) end(Verdict::skipped, "interrupted");
    // Read the clock before the condition, so that a stall of this thread cannot cause a false timeout.
    const bool is_late = now() > deadline;
    if (condition()) return;
    require(!is_late, "gave up after {} ms of waiting until {}", step_timeout.count(), what);
  }
}

void Context::await(const Client& client, State state) const {
  await(fmt::format("the client is {}", name_of(state)), [&] { return client.status().state == state; });
}

void Context::sleep_for(Millis time) const {
  await("the time is up", [until = now() + time] { return now() >= until; }, time);
}

std::int64_t Context::figure(std::string name, std::int64_t value) {
  report_.figures.emplace_back(std::move(name), value);
  return value;
}

void Context::end(Verdict verdict, std::string reason) { throw Ending{verdict, std::move(reason)}; }

}  // namespace rookery::drills
