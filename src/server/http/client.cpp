#include "server/http/client.hpp"

#include "server/http/guards.hpp"
#include "server/http/limits.hpp"
#include "wire/multi.hpp"

namespace rookery::http {
namespace {

/// Writes that follow each other within this time share a session.
constexpr Millis writer_time{1'000};

std::optional<Credentials> credentials_in(std::string_view authorization) {
  if (authorization.empty()) return std::nullopt;
  std::vector<std::string_view> words = split(authorization, ' ');
  std::erase(words, "");
  if (words.size() == 2 && equal_ignoring_case(words[0], "Bearer")) return Credentials{"token", std::string(words[1])};
  if (words.size() == 2 && equal_ignoring_case(words[0], "Basic"))
    return Credentials{"digest", from_base64("the Basic login", words[1])};
  throw HttpError(401, name_of(Error::auth_failed), "Authorization must be Basic, or Bearer with the admin token");
}

}  // namespace

Coroutine<Done> Client::log_in() {
  const bool may_be_stale = request.flag("read_only");
  if (!site.member->is_serving() && !(may_be_stale && site.member->is_read_only()))
    throw HttpError(503, "NoQuorum",
                    fmt::format("this member does not serve ({})", describe(site.member->condition())));

  if (const std::string_view authorization = request.header("Authorization"); authorization != authorization_) {
    login_ = credentials_in(authorization);
    authorization_ = authorization;
    reader_.reset();
    writer_.reset();
  }
  const auto kind = may_be_stale ? Channel::Kind::stale_reads : Channel::Kind::reads;
  if (!reader_ || !reader_->is_open() || reader_->kind() != kind) {
    reader_ = std::make_unique<Channel>(site, peer, waiter, kind);
    co_await reader_->open(login_);
  }
  if (!reader_->is_open()) throw Exception(Error::connection_loss);
  if (!reader_->has_token()) require_clients_security(site.config, peer);
  co_return Done{};
}

Coroutine<Done> Client::open_writer() {
  writer_until_ = Instant::max();
  if (!writer_ || !writer_->is_open()) {
    writer_ = std::make_unique<Channel>(site, peer, waiter, Channel::Kind::writes);
    co_await writer_->open(login_);
  }
  co_return Done{};
}

client::Request Client::guarded_write(wire::CzxidRequest condition, client::Request write) {
  if (write.refusal != Error::ok) return write;
  wire::Reader alone(std::string_view(write.frame).substr(wire::length_bytes));
  const wire::OpCode op = alone.read<wire::RequestHeader>().op;
  write.frame = client::request_frame(wire::OpCode::multi, wire::MultiHeader{wire::OpCode::check_czxid}, condition,
                                      wire::MultiHeader{op}, wire::Raw{alone.rest()}, wire::end_of_multi);
  return write;
}

Coroutine<Done> Client::sync() {
  // The reader has no session, so the sync fails with session_expired. But it fails only after it has gone through the
  // log, and that is all that a sync is for.
  const Outcome<Done> outcome = co_await reader_->call(op::Sync());
  if (outcome.error != Error::session_expired) outcome.check();
  co_return Done{};
}

Coroutine<Done> Client::await_event(Instant time) {
  alarm_ = time;
  while (!reader_->take_event() && site.now() < time) co_await waiter.sleep();
  alarm_ = Instant::max();
  co_return Done{};
}

bool Client::is_time_up() const { return site.now() - run_began_ > limits::http_turn_time; }

Coroutine<Done> Client::pause_if_due() {
  if (!is_time_up()) co_return Done{};
  is_paused_ = true;
  ++site.paused_requests;
  co_await waiter.yield();
  end_pause();
  co_return Done{};
}

void Client::end_pause() {
  if (is_paused_) --site.paused_requests;
  is_paused_ = false;
}

/// Polling wastes little, because the paused requests wait for nothing but the processor.
Coroutine<Done> Client::await_turn_to_convert() {
  while (site.paused_requests >= limits::http_conversions) co_await waiter.yield();
  co_return Done{};
}

void Client::start_streaming(std::string_view type) {
  is_streaming = true;
  write_head(output, Response{.type = type}.with("X-Accel-Buffering", "no"), std::nullopt, false);
}

Coroutine<Done> Client::drain() {
  while (!output.empty()) co_await waiter.sleep();
  co_return Done{};
}

void Client::end_request() {
  // Assigning an empty request would not free the memory of the old one's body.
  const Request ended = std::exchange(request, {});
  gathered_bytes = 0;
  alarm_ = Instant::max();
  if (has_watched_) reader_.reset();
  has_watched_ = false;
  if (writer_ && writer_until_ == Instant::max()) writer_until_ = site.now() + writer_time;
}

void Client::tidy() {
  if (writer_until_ != Instant::max() && site.now() >= writer_until_) {
    writer_.reset();
    writer_until_ = Instant::max();
  }
  if (reader_) reader_->tidy();
  if (writer_) writer_->tidy();
  if (output.empty()) output.shrink();
}

std::size_t Client::held_bytes() const {
  return output.capacity() + request.body.size() + gathered_bytes + (reader_ ? reader_->held_bytes() : 0) +
         (writer_ ? writer_->held_bytes() : 0);
}

}  // namespace rookery::http
