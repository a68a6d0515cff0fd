#include <array>

#include "base/log.hpp"
#include "fuzz/script.hpp"
#include "fuzz/targets.hpp"
#include "support/wire_client.hpp"

namespace rookery::fuzz {
namespace {

using test::WireClient;

/// So small that a short script reaches them.
member::Settings tight_limits() {
  return {.min_session_timeout = Millis(1'000),
          .max_session_timeout = std::chrono::hours(100),
          .reap_interval = Millis(500),
          .extended_types = true,
          .enforce_quota = true,
          .max_tree_bytes = 4'000,
          .max_reply_bytes = 400,
          .max_connection_watch_bytes = 2'000,
          .history_age = Millis(3'000),
          .history_bytes = 3'000,
          .checkpoint_bytes = 1'000};
}

/// Every node, with all that a client could read of it.
std::string contents_of(test::MemoryHost& host) {
  std::string contents;
  for (std::vector<const state::Node*> left{host.service().machine.tree().find("/")}; !left.empty();) {
    const state::Node& node = *left.back();
    left.pop_back();
    contents += wire::encode(node.path(), node.stat(), node.data.bytes(), node.acl->encoded);
    if (node.family) left.insert(left.end(), node.family->children.begin(), node.family->children.end());
  }
  return contents;
}

void play(test::MemoryHost& host, WireClient& client, Move move, std::string_view bytes) {
  switch (move) {
    case Move::request:
      return client.send_bytes(wire::encode(wire::encode(std::int32_t{1}, wire::Raw{bytes})));
    case Move::bytes:
      return client.send_bytes(bytes);
    case Move::connect:
      client.dial(host);
      if (bytes.size() % 2 == 0) client.send_handshake(Millis(2'000));
      return;
    case Move::throttle:
      client.room = bytes.empty() ? WireClient::unlimited : bytes.size();
      return;
    case Move::wait:
      return host.run_for(Millis(10) * bytes.size());
    case Move::restart:
      return host.restart();
    default:
      return host.settle();
  }
}

}  // namespace

void member(std::string_view input) {
  log::set_level(log::Level::error);
  test::FakeClock clock;
  test::MemoryHost host(clock, tight_limits(), 1);
  host.restart();
  std::array<WireClient, 2> clients;
  for (WireClient& client : clients) ROOKERY_CHECK(client.connect(host, Millis(2'000)));
  WireClient bystander;

  while (input.size() >= 2) {
    if (!bystander.is_open()) ROOKERY_CHECK(bystander.connect(host, host.settings.max_session_timeout));
    const auto code = static_cast<std::uint8_t>(input[0]);
    const auto move = static_cast<Move>(code / 2 % static_cast<int>(Move::count));
    const std::string_view bytes = input.substr(2, static_cast<std::uint8_t>(input[1]));
    input.remove_prefix(2 + bytes.size());
    play(host, clients[code % 2], move, bytes);
    host.step();
    ROOKERY_CHECK(bystander.is_open() || move == Move::restart);
  }

  for (WireClient& client : clients) client.cut();
  host.run_for(Millis(200));
  ROOKERY_CHECK(host.service().watches.count() == 0 && host.service().streams.count() == 0);
  ROOKERY_CHECK(host.member().commands_in_flight() == 0);
  if (bystander.is_open()) ROOKERY_CHECK(bystander.call(test::request::ping()).error == Error::ok);

  // A restart gives the same nodes, unless it finds one to reap.
  const Zxid zxid = host.service().machine.last_zxid();
  const std::string contents = contents_of(host);
  host.restart();
  ROOKERY_CHECK(host.service().machine.last_zxid() > zxid || contents_of(host) == contents);
  ROOKERY_CHECK(host.service().machine.last_zxid() >= zxid);
}

}  // namespace rookery::fuzz
