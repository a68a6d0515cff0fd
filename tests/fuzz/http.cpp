#include <fmt/core.h>

#include <array>
#include <limits>
#include <optional>

#include "base/log.hpp"
#include "fuzz/targets.hpp"
#include "server/http/connection.hpp"
#include "support/wire_client.hpp"

namespace rookery::fuzz {
namespace {

namespace web = rookery::http;

/// A script is a series of steps: a byte that picks a client and a move, a length, and that many bytes.
enum class Move : std::uint8_t { send, settle, wait, throttle, run_short_of_buffers, reconnect, count };

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// An HTTP connection whose socket is a string.
class WebClient final : web::Transport {
 public:
  WebClient() = default;
  WebClient(const WebClient&) = delete;
  ~WebClient() = default;

  void connect(web::Site& site) {
    received.clear();
    web::Transport& transport = *this;
    connection_.emplace(site, transport, web::Peer{{"127.0.0.1", 1}, /*is_on_loopback=*/true});
  }
  void close() { connection_.reset(); }
  bool is_open() const { return connection_.has_value(); }

  void write(std::string_view bytes) {
    if (!connection_->wants_input()) return;
    connection_->input().append(bytes);
    request_run();
  }

  void request_run() override { wants_run_ = true; }

  /// Returns false if there was nothing to do.
  bool run(Instant now) {
    if (!connection_ || (!wants_run_ && connection_->due() > now)) return false;
    wants_run_ = false;
    if (!connection_->run()) close();
    constexpr std::string_view status_line = "HTTP/1.1 ";
    ROOKERY_CHECK(status_line.starts_with(std::string_view(received).substr(0, status_line.size())));
    return true;
  }

  std::string received;
  std::size_t room = unlimited;  ///< The socket takes this many more bytes.
  bool is_short_of_buffers = false;

 private:
  std::size_t send(std::string_view bytes) override {
    const std::string_view taken = bytes.substr(0, room);
    received += taken;
    room -= taken.size();
    return taken.size();
  }
  bool may_take_large_message() override { return !is_short_of_buffers; }

  bool wants_run_ = false;
  std::optional<web::Connection> connection_;
};

config::Config tight_limits() {
  config::Config config;
  config.http.idle_time = Millis(1'000);
  config.settings.extended_types = true;
  config.settings.max_request_bytes = 32 * limits::kib;
  config.settings.max_tree_bytes = 64 * limits::kib;
  config.settings.history_bytes = 3'000;
  config.settings.admin_token = "token";
  return config;
}

/// A member in memory with two scripted HTTP clients, and a third that must stay served.
class Bench {
 public:
  Bench() {
    host_.restart();
    site_.member = &host_.member();
    // The answer for this node is large enough to wait for buffers.
    const std::string data(2 * limits::small_message_bytes - limits::kib, 'x');
    ROOKERY_CHECK(ask(fmt::format("PUT /v1/nodes/big HTTP/1.1\r\nContent-Type: application/octet-stream\r\n"
                                  "Content-Length: {}\r\n\r\n{}",
                                  data.size(), data))
                      .starts_with("HTTP/1.1 201 "));
  }

  void play(std::size_t which, Move move, std::string_view bytes) {
    WebClient& client = clients_.at(which);
    if (!client.is_open() || move == Move::reconnect) client.connect(site_);
    if (move == Move::send) client.write(bytes);
    if (move == Move::throttle) client.room = bytes.empty() ? unlimited : bytes.size();
    if (move == Move::run_short_of_buffers) client.is_short_of_buffers = !bytes.empty();
    if (move == Move::wait) host_.run_for(Millis(10) * bytes.size());
    client.request_run();
    move == Move::settle ? settle() : void(step());
  }

  /// Once the clients have gone, nothing of theirs may be left in the member.
  void finish() {
    for (WebClient& client : clients_) client.close();
    host_.run_for(Millis(200));
    ROOKERY_CHECK(host_.service().watches.count() == 0 && host_.service().streams.count() == 0);
    ROOKERY_CHECK(host_.member().commands_in_flight() == 0);
    ROOKERY_CHECK(ask("GET /v1/whoami HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 200 "));
  }

 private:
  bool step() {
    bool has_moved = host_.step();
    for (WebClient& client : clients_) has_moved = client.run(clock_.now.steady) || has_moved;
    return has_moved;
  }

  void settle() {
    constexpr int steps_of_a_busy_loop = 100'000;
    for (int steps = 0; step(); ++steps) ROOKERY_CHECK(steps < steps_of_a_busy_loop);
  }

  std::string ask(std::string_view request) {
    WebClient& bystander = clients_.back();
    bystander.connect(site_);
    bystander.write(request);
    settle();
    return bystander.received;
  }

  admin::MemberView view() {
    const auto no_bytes = [] { return std::uint64_t{0}; };
    return {host_.member(), config_, times_, clock_.now, no_bytes, no_bytes};
  }

  const config::Config config_ = tight_limits();
  test::FakeClock clock_;
  test::MemoryHost host_{clock_, config_.settings, 1};
  admin::HostTimes times_;
  web::Site site_{config_, [this] { return clock_.now.steady; }, [this] { return view(); }, {"localhost"}};
  std::array<WebClient, 3> clients_;
};

std::string_view pick(std::mt19937_64& random, std::initializer_list<std::string_view> choices) {
  return choices.begin()[random() % choices.size()];
}

std::string random_read(std::mt19937_64& random, std::string_view node) {
  const std::string_view target = pick(
      random, {"/v1/nodes{}", "/v1/nodes{}?raw=true&sync=true", "/v1/nodes{}?wait=500", "/v1/acl{}",
               "/v1/children{}?stat=true&data=true&limit=2", "/v1/history{}?after=0", "/v1/changes{}?after=1&wait=300",
               "/v1/events{}?contents=true", "/v1/events{}?delivery=latest&window=50", "/v1/locks{}", "/v1/watches{}",
               "/v1/status", "/v1/sessions", "/v1/top", "/v1/whoami", "/metrics", "/readyz", "/commands/stats", "/"});
  return fmt::format("{} {}", pick(random, {"GET", "GET", "GET", "HEAD"}), fmt::format(fmt::runtime(target), node));
}

std::string random_request(std::mt19937_64& random) {
  const std::string_view node = pick(random, {"/", "/a", "/a", "/a/b", "/big", "/%E2%82%AC"});
  const bool is_read = random() % 2 == 0;
  const std::string_view write =
      pick(random, {"PUT /v1/nodes", "PUT /v1/nodes", "POST /v1/nodes", "DELETE /v1/nodes", "PUT /v1/acl"});
  std::string request = is_read ? random_read(random, node) : fmt::format("{}{}", write, node);
  request += " HTTP/1.1\r\nHost: localhost\r\n";
  request += pick(random, {"", "", "Authorization: Bearer token\r\n", "Authorization: Basic YW5uOnB3\r\n"});
  request += pick(random, {"", "", "", "", "If-Match: *\r\n", "If-None-Match: *\r\n", "Connection: close\r\n",
                           "Expect: 100-continue\r\n", "Last-Event-ID: 2\r\n"});
  if (is_read) return request + "\r\n";

  const std::string_view body =
      pick(random, {R"({"data": "text"})", R"({"data": "AAEC", "encoding": "base64"})", R"({"mode": "container"})",
                    R"({"mode": "ttl_sequential", "ttl": 100})",
                    R"({"acl": [{"scheme": "world", "id": "anyone", "permissions": "cdrwa"}]})"});
  request += fmt::format("Content-Type: application/{}\r\n", pick(random, {"json", "json", "octet-stream"}));
  if (random() % 4 != 0) return request + fmt::format("Content-Length: {}\r\n\r\n{}", body.size(), body);
  return request + fmt::format("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{}\r\n0\r\n\r\n", body.size(), body);
}

}  // namespace

void http(std::string_view input) {
  log::set_level(log::Level::error);
  Bench bench;
  while (input.size() >= 2) {
    const auto code = static_cast<std::uint8_t>(input[0]);
    const std::string_view bytes = input.substr(2, static_cast<std::uint8_t>(input[1]));
    input.remove_prefix(2 + bytes.size());
    bench.play(code % 2, static_cast<Move>(code / 2 % static_cast<int>(Move::count)), bytes);
  }
  bench.finish();
}

std::string random_http_script(std::mt19937_64& random) {
  std::string script;
  for (int requests = 0; requests < 12; ++requests) {
    const std::uint64_t client = random() % 2;
    const auto add = [&](Move move, std::string_view bytes) {
      script += static_cast<char>(2 * static_cast<std::uint64_t>(move) + client);
      script += static_cast<char>(bytes.size());
      script += bytes;
    };
    const std::string request = random_request(random);
    for (std::string_view rest = request; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + random() % 255);
      add(Move::send, piece);
      rest.remove_prefix(piece.size());
    }
    if (random() % 4 != 0) add(Move::settle, "");
    const auto other = static_cast<Move>(1 + random() % (static_cast<std::uint64_t>(Move::count) - 1));
    if (random() % 2 == 0) add(other, std::string(random() % 2 * (random() % 60), '.'));
  }
  return script;
}

}  // namespace rookery::fuzz
