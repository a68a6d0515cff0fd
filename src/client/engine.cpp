#include "client/engine.hpp"

#include <algorithm>

namespace rookery::client {
namespace {

using Phase = Session::Phase;

/// The runtime's threads keep the engine alive, so an engine that kept the runtime would never be freed.
Options without_runtime(Options options) {
  options.runtime.reset();
  return options;
}

/// How long one attempt to connect may take. Within one session timeout, the client can try every server and make at
/// least three attempts. An attempt still gets at least one second, for slow networks.
Millis attempt_timeout(Millis session_timeout, std::size_t servers) {
  return std::max(session_timeout / std::max(static_cast<int>(servers), 3), Millis(1'000));
}

}  // namespace

Engine::Engine(ConnectString where, const Options& options, std::shared_ptr<Loop> loop)
    : loop_(std::move(loop)),
      chroot_(std::move(where.chroot)),
      max_pending_requests_(options.max_pending_requests),
      max_pending_bytes_(options.max_pending_bytes),
      tls_(options.tls),
      session_(without_runtime(options), chroot_, shared_status_, current_time()),
      hosts_(std::move(where.servers), options.min_backoff, options.max_backoff, std::random_device()()),
      attempt_timeout_(attempt_timeout(options.session_timeout, hosts_.size())) {}

bool Engine::reserve(std::size_t bytes) {
  const std::size_t total_requests = pending_requests_.fetch_add(1) + 1;
  const std::size_t total_bytes = pending_bytes_.fetch_add(bytes) + bytes;
  const bool fits = total_requests <= max_pending_requests_ && total_bytes <= max_pending_bytes_;
  if (!fits) release(bytes);
  return fits;
}

void Engine::release(std::size_t bytes) {
  --pending_requests_;
  pending_bytes_ -= bytes;
}

void Engine::post(Function<Session&, Instant> step) {
  loop_->post([self = shared_from_this(), step = std::move(step)] {
    self->take_inbox();
    if (step) step(self->session_, current_time());
    self->advance();
  });
}

void Engine::submit(std::shared_ptr<Call> call) {
  std::unique_lock lock(mutex_);
  inbox_.push_back(std::move(call));
  // Only the first call in the inbox wakes the I/O thread. The others share that wake-up, and its write to the socket.
  if (inbox_.size() > 1) return;
  lock.unlock();
  post({});
}

void Engine::take_inbox() {
  {
    const std::lock_guard lock(mutex_);
    taken_.swap(inbox_);
  }
  for (std::shared_ptr<Call>& call : taken_) session_.submit(std::move(call));
  taken_.clear();
}

void Engine::end_on_close(const std::shared_ptr<Endable>& mailbox) {
  std::unique_lock lock(mutex_);
  if (!has_ended_) return mailboxes_.add(mailbox);
  lock.unlock();
  mailbox->end(Error::closed);
}

std::shared_ptr<WatchBox> Engine::make_watch(std::size_t max_events) {
  auto box = make_watch_box(loop_, max_events);
  box->engine = weak_from_this();
  box->wake_session = [weak = weak_from_this(), weak_box = std::weak_ptr(box)] {
    const auto self = weak.lock();
    if (self) self->post([gone = weak_box.lock()](Session& session, Instant /*now*/) { session.cancel_watch(gone); });
  };
  end_on_close(box);
  return box;
}

std::shared_ptr<StreamBox> Engine::make_stream(std::string_view path, const StreamOptions& options) {
  auto box = std::make_shared<StreamBox>(loop_, ++last_stream_id_, chroot_.to_server(path), options);
  box->wake_session = [weak = weak_from_this(), id = box->id] {
    const auto self = weak.lock();
    if (self) self->post([id](Session& session, Instant /*now*/) { session.review_stream(id); });
  };
  end_on_close(box);
  return box;
}

void Engine::close(Callback<Done> callback, Executor executor) {
  post([this, closer = Closer{std::move(callback), std::move(executor)}](Session& session, Instant now) mutable {
    closers_.push_back(std::move(closer));
    session.close(now);
  });
}

void Engine::on_connected() {
  session_.connected(current_time());
  advance();
}

void Engine::on_received(Buffer& input) {
  shared_status_.bytes_received += input.size() - unread_bytes_;
  session_.receive(input, current_time());
  unread_bytes_ = input.size();
  advance();
}

void Engine::on_writable() { advance(); }

void Engine::on_broken(std::string_view problem) {
  // Take the submitted calls first. If a write was in flight, they count as pipelined behind it and fail with it.
  take_inbox();
  session_.disconnect(problem, current_time());
  advance();
}

void Engine::advance() {
  const Instant now = current_time();
  // The tick comes first because it can drop the connection, which the next steps then close and replace. The timer is
  // set last because sending moves the time of the next ping.
  session_.tick(now);
  reconnect_if_down(now);
  if (session_.phase() == Phase::ended) return finish();
  if (link_) flush(now);
  set_timer(std::min(session_.next_tick(), link_ ? never : dial_at_));
}

void Engine::reconnect_if_down(Instant now) {
  if (session_.phase() != Phase::down && session_.phase() != Phase::ended) return;
  if (link_) {
    std::exchange(link_, nullptr)->close();
    unread_bytes_ = 0;
    dial_at_ = later(now, hosts_.backoff(session_.was_of_use()));
  }
  if (session_.phase() == Phase::ended || now < dial_at_) return;
  const Address& server = hosts_.next();
  session_.dial(server, now + attempt_timeout_);
  link_ = tls_ ? tls_->dial(*loop_, server, session_.server_name(), shared_from_this())
               : loop_->dial(server, shared_from_this());
}

void Engine::flush(Instant now) {
  for (Buffer* output = &session_.output(now); !output->empty(); output = &session_.output(now)) {
    const std::size_t written = link_->write(output->view());
    shared_status_.bytes_sent += written;
    output->consume(written);
    if (!output->empty()) return;
  }
}

void Engine::set_timer(Instant time) {
  // The timer is only ever moved earlier. Nearly every reply moves the next deadline later, and an occasional early
  // wake-up costs less than resetting the timer each time.
  if (time >= timer_at_) return;
  timer_.cancel();
  timer_at_ = time;
  timer_ = loop_->at(time, [self = shared_from_this(), time] {
    if (self->timer_at_ != time) return;
    self->timer_at_ = never;
    self->take_inbox();
    self->advance();
  });
}

void Engine::finish() {
  timer_.cancel();
  std::unique_lock lock(mutex_);
  has_ended_ = true;
  const auto mailboxes = std::exchange(mailboxes_, {}).alive();
  lock.unlock();
  for (const auto& mailbox : mailboxes) mailbox->end(Error::closed);
  for (Closer& closer : std::exchange(closers_, {})) {
    loop_->deliver(closer.executor,
                   [callback = std::move(closer.callback), result = session_.close_result()] { callback({result}); });
  }
}

}  // namespace rookery::client
