#include "server/http/connection.hpp"

#include "server/http/limits.hpp"
#include "server/http/routes.hpp"

namespace rookery::http {
namespace {

constexpr Millis lingering_time{2'000};
/// A larger body is copied to the output in parts of this size, each when the socket has taken the one before.
constexpr std::size_t body_part_bytes = 256 * limits::kib;
static_assert(body_part_bytes >= limits::http_pause_bytes,
              "`run` asks for another run only after it has sent that much.");

}  // namespace

Connection::Connection(Site& site, Transport& transport, Peer peer)
    : transport_(transport),
      reader_(2 * site.config.settings.max_request_bytes),
      deadline_(site.now() + site.config.http.idle_time),
      client_(site, std::move(peer),
              Waiter([&transport] { transport.request_run(); },
                     [&transport] { return transport.may_take_large_message(); })) {}

bool Connection::wants_input() const { return input_.size() < limits::http_pause_bytes; }

bool Connection::run() {
  const Instant started = client_.site.now();
  if (is_waiting_for_us()) deadline_ = started + client_.site.config.http.idle_time;
  client_.begin_run(started);
  if (!client_.output.empty()) flush();
  client_.waiter.resume();
  while (!answering_ || answering_->await_ready()) {
    if (answering_) finish_request();
    if (phase_ != Phase::open || input_.empty() || client_.output.size() >= limits::http_pause_bytes) break;
    if (client_.is_time_up()) {
      transport_.request_run();
      break;
    }
    if (!start_request()) break;
  }
  // A stream and pipelined requests wait for room in the output. If the flush has made room, they need another run.
  const bool was_full = client_.is_streaming || client_.output.size() >= limits::http_pause_bytes;
  if (!client_.output.empty()) {
    const bool is_flushed = flush();
    if (is_flushed && was_full) transport_.request_run();
  }

  if (phase_ != Phase::open) input_.clear();
  if (input_.empty()) input_.shrink();
  client_.tidy();
  if (phase_ == Phase::closing && client_.output.empty()) return false;
  return is_waiting_for_us() || started < deadline_;
}

/// Parses the next request and starts to answer it. Returns false if there is no complete, valid request.
bool Connection::start_request() {
  const bool is_new = !reader_.is_mid_request();
  std::optional<Request> request;
  try {
    request = reader_.read(input_);
  } catch (const HttpError& error) {
    const Response response = error.response();
    write_head(client_.output, response, response.body.size(), /*keeps_alive=*/false);
    client_.output.append(response.body);
    phase_ = Phase::lingering;
    deadline_ = client_.site.now() + lingering_time;
    return false;
  }
  if (!request) {
    if (is_new) restart_timeout();
    if (reader_.take_expectation()) client_.output.append("HTTP/1.1 100 Continue\r\n\r\n");
    return false;
  }
  client_.request = std::move(*request);
  answering_.emplace(answer_request());
  return true;
}

Coroutine<Done> Connection::answer_request() {
  const Response response = co_await answer(client_);
  if (client_.is_streaming) co_return Done{};
  write_head(client_.output, response, response.body.size(), client_.request.keeps_alive);
  if (client_.request.method == "HEAD") co_return Done{};
  client_.gathered_bytes = response.body.size();
  for (std::size_t sent = 0; sent < response.body.size(); sent += body_part_bytes) {
    if (sent > 0) co_await client_.drain();
    client_.output.append(std::string_view(response.body).substr(sent, body_part_bytes));
  }
  co_return Done{};
}

void Connection::finish_request() {
  answering_->await_resume();
  answering_.reset();
  if (!client_.request.keeps_alive || client_.is_streaming) phase_ = Phase::closing;
  client_.end_request();
}

/// Sends as much output as the socket accepts. Returns true if none is left.
bool Connection::flush() {
  const std::size_t sent = transport_.send(client_.output.view());
  client_.output.consume(sent);
  if (sent > 0 && phase_ != Phase::lingering) restart_timeout();
  return client_.output.empty();
}

}  // namespace rookery::http
