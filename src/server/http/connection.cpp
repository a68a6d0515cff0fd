#include "server/http/connection.hpp"

#include "server/http/limits.hpp"
#include "server/http/routes.hpp"

namespace rookery::http {
namespace {

constexpr Millis lingering_time{2'000};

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
  if (!client_.output.empty()) flush();
  client_.waiter.resume();
  while (!answering_ || answering_->await_ready()) {
    if (answering_) finish_request(answering_->await_resume());
    if (phase_ != Phase::open || input_.empty() || client_.output.size() >= limits::http_pause_bytes) break;
    if (client_.site.now() - started > limits::http_turn_time) {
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
    finish_request(error.response());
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
  answering_.emplace(answer(client_));
  return true;
}

void Connection::finish_request(const Response& response) {
  answering_.reset();
  const bool keeps_alive = client_.request.keeps_alive && !client_.is_streaming;
  if (!keeps_alive) phase_ = Phase::closing;
  if (!client_.is_streaming) {
    write_head(client_.output, response, response.body.size(), keeps_alive);
    if (client_.request.method != "HEAD") client_.output.append(response.body);
  }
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
