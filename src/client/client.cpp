#include "rookery/client.hpp"

#include <limits>
#include <stdexcept>

#include "client/owner.hpp"

namespace rookery {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

void check(const Options& options) {
  constexpr std::size_t least_limit = 256;  // The client's internal requests and their replies must fit.
  constexpr std::int32_t most = std::numeric_limits<std::int32_t>::max();
  require(options.session_timeout > Millis(0) && options.session_timeout <= Millis(most),
          "session_timeout must be from 1 ms to 24 days");
  require(options.request_timeout > Millis(0), "request_timeout must be positive");
  require(options.min_backoff > Millis(0) && options.min_backoff <= options.max_backoff,
          "min_backoff must be positive, and at most max_backoff");
  require(options.max_request_bytes >= least_limit && options.max_request_bytes <= most,
          "max_request_bytes must be from 256 bytes to 2 GiB");
  require(options.max_reply_bytes >= least_limit, "max_reply_bytes must be at least 256");
  require(options.max_pending_requests > 0 && options.max_pending_bytes > 0,
          "max_pending_requests and max_pending_bytes must be positive");
}

}  // namespace

Runtime::Runtime() : threads_(std::make_shared<client::Threads>()) {}

Client::Client(std::string_view connect_string, Options options) : timeout_(options.request_timeout) {
  check(options);
  client::ConnectString where = client::parse_connect_string(connect_string);
  auto threads = (options.runtime ? *options.runtime : Runtime()).threads_;
  auto engine = std::make_shared<client::Engine>(std::move(where), options, threads->loop());
  owner_ = std::make_shared<Owner>(std::move(threads), std::move(engine), options.max_request_bytes);
  owner_->engine->post({});
}

Client::Owner::~Owner() {
  if (!closes_session) return;
  if (client::on_io_thread()) {
    engine->close([](const Outcome<Done>& /*closed*/) {}, run_inline);
    return;
  }
  // Unless this destructor runs on the callback thread, it waits for the close's callback to run on that thread. All
  // earlier callbacks have then finished, so the caller can safely destroy the objects that they use.
  const bool can_wait_for_callbacks = !engine->loop()->on_callback_thread();
  block_on<Done>([&](Callback<Done> callback, const Executor& at_once) {
    engine->close(std::move(callback), can_wait_for_callbacks ? Executor() : at_once);
  });
}

Client Client::with_timeout(Millis timeout) const {
  Client copy = *this;
  copy.timeout_ = timeout;
  return copy;
}

Client Client::in_session(Generation generation) const {
  Client copy = *this;
  copy.generation_ = generation;
  return copy;
}

Client Client::unowned() const {
  Client copy = *this;
  copy.owner_ = std::make_shared<Owner>(owner_->threads, owner_->engine, owner_->max_request_bytes);
  copy.owner_->closes_session = false;
  return copy;
}

Status Client::status() const { return owner_->engine->shared_status().status(current_time()); }

Traffic Client::traffic() const { return owner_->engine->shared_status().traffic(); }

StatusFeed Client::watch_status() const {
  client::Engine& engine = *owner_->engine;
  auto mailbox = engine.shared_status().subscribe(engine.loop());
  engine.end_on_close(mailbox);
  return {std::move(mailbox), owner_->threads};
}

Outcome<Status> Client::wait_until_connected(Millis timeout) const {
  const Instant deadline = client::later(current_time(), timeout);
  const StatusFeed feed = watch_status();
  while (true) {
    const Millis left = timeout == forever ? forever : std::chrono::ceil<Millis>(deadline - current_time());
    const Error error = feed.next(left).error;
    const Status now = status();
    if (now.state == State::connected) return {.payload = now, .generation = now.generation};
    if (error != Error::ok) return {.error = error, .payload = now, .generation = now.generation};
  }
}

Outcome<Done> Client::close() const {
  return block_on<Done>(
      [&](Callback<Done> callback, Executor executor) { submit_close(std::move(callback), std::move(executor)); });
}

void Client::submit_close(Callback<Done> callback, Executor executor) const {
  owner_->engine->close(std::move(callback), std::move(executor));
}

Watch Client::make_watch(std::size_t max_events) const {
  return {owner_->engine->make_watch(max_events), owner_->threads};
}

void Client::post(Task task) const { owner_->engine->loop()->deliver({}, std::move(task)); }

Ticket Client::schedule(Millis delay, Callback<Done> callback, Executor executor) const {
  // The timer is a read from a mailbox that stays empty. Such a read ends in the same three ways as a timer: it times
  // out, it is cancelled, or the client closes.
  const auto empty = std::make_shared<client::Mailbox<Done>>(owner_->engine->loop());
  owner_->engine->end_on_close(empty);
  auto on_timer = [empty, callback = std::move(callback)](Outcome<Done> outcome) {
    callback({outcome.error == Error::operation_timeout ? Error::ok : outcome.error});
  };
  return empty->submit_next(std::move(on_timer), std::move(executor), delay);
}

Outcome<Created> Client::create(std::string path, std::string data, CreateMode mode, std::optional<Acl> acl,
                                Millis ttl) const {
  return call(op::Create(std::move(path), std::move(data), mode, std::move(acl), ttl));
}

Outcome<Done> Client::remove(std::string path, std::int32_t version) const {
  return call(op::Remove(std::move(path), version));
}

Outcome<Stat> Client::set(std::string path, std::string data, std::int32_t version) const {
  return call(op::Set(std::move(path), std::move(data), version));
}

Outcome<Node> Client::get(std::string path, WatchRef watch) const {
  return call(op::Get(std::move(path), std::move(watch)));
}

Outcome<std::optional<Stat>> Client::exists(std::string path, WatchRef watch) const {
  return call(op::Exists(std::move(path), std::move(watch)));
}

Outcome<Children> Client::get_children(std::string path, WatchRef watch) const {
  return call(op::GetChildren(std::move(path), std::move(watch)));
}

Outcome<NodeAcl> Client::get_acl(std::string path) const { return call(op::GetAcl(std::move(path))); }

Outcome<Stat> Client::set_acl(std::string path, Acl acl, std::int32_t aversion) const {
  return call(op::SetAcl(std::move(path), std::move(acl), aversion));
}

Outcome<Done> Client::sync(std::string path) const { return call(op::Sync(std::move(path))); }

Outcome<std::vector<PartResult>> Client::multi(std::vector<op::Multi::Part> parts) const {
  return call(op::Multi(std::move(parts)));
}

Outcome<std::vector<PartResult>> Client::multi_read(std::vector<op::MultiRead::Part> parts) const {
  return call(op::MultiRead(std::move(parts)));
}

Outcome<Done> Client::add_watch(std::string path, WatchMode mode, WatchRef watch) const {
  return call(op::AddWatch(std::move(path), mode, std::move(watch)));
}

Outcome<Done> Client::add_auth(std::string scheme, std::string secret) const {
  return call(op::AddAuth(std::move(scheme), std::move(secret)));
}

Outcome<Stream> Client::open_stream(std::string path, StreamOptions options) const {
  return call(op::OpenStream(std::move(path), options));
}

Outcome<Page> Client::list_page(std::string path, std::string after, PageOptions options) const {
  return call(op::ListPage(std::move(path), std::move(after), options));
}

Outcome<std::string> Client::watch_predecessor(std::string path, std::string contains, WatchRef watch) const {
  return call(op::WatchPredecessor(std::move(path), std::move(contains), std::move(watch)));
}

}  // namespace rookery
