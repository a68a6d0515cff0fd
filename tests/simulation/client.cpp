#include "simulation/client.hpp"

namespace rookery::test {
namespace {

using namespace std::chrono_literals;
using namespace request;

constexpr std::size_t most_pending_requests = 16;

/// Watches and streams need a Loop to call their listeners on. This one calls them at once.
class InlineLoop final : public client::Loop {
 public:
  void deliver(const Executor& /*executor*/, Task task) override { task(); }
  bool on_callback_thread() const override { return true; }

  // Only client::Engine and reads with a timeout use these, and the simulation has neither.
  void post(Task /*task*/) override { throw std::logic_error("the simulation has no I/O thread"); }
  Ticket at(Instant /*time*/, Task /*task*/) override { throw std::logic_error("the simulation has no real timers"); }
  std::shared_ptr<client::Link> dial(const client::Address& /*address*/,
                                     std::shared_ptr<client::Link::Listener> /*listener*/) override {
    throw std::logic_error("the simulation has no real sockets");
  }
};

}  // namespace

Client::Client(Ensemble& ensemble, Millis timeout, Duration think_time)
    : timeline_(ensemble.timeline),
      oracle_(ensemble.oracle),
      dice_(ensemble.dice.roll()),
      think_time_(think_time),
      keys_(dice_.one_of({3, 12})),
      library_(ensemble, timeout),
      view_(oracle_, library_.name()),
      loop_(std::make_shared<InlineLoop>()),
      watch_(client::make_watch_box(loop_, keys_)) {
  watch_->listen([this](const Outcome<Event>& event) { on_event(event); }, {});
  timeline_.after(1ms, [this] { think(); });
}

bool Client::send_if_connected(const Request& request, Timeline::Action on_reply) {
  if (library_.node() == nullptr) return false;
  submit(ShippedClient::encode(request), [on_reply = std::move(on_reply)](const Message* reply) {
    if (reply != nullptr && on_reply) on_reply();
  });
  return true;
}

void Client::think() {
  timeline_.after(dice_.between(1ms, 2 * think_time_), [this] { think(); });
  if (library_.node() == nullptr) return;
  if (stream_ == nullptr) open_stream();
  if (!is_busy || pending_ >= most_pending_requests) return;
  for (std::uint64_t left = 1 + dice_.below(4); left > 0; --left) make_random_request();
}

void Client::make_random_request() {
  const auto any_key = [this] { return fmt::format("/k{}", dice_.below(keys_)); };
  const std::string path = any_key();
  // The oracle recognises a write by its bytes, so no two writes may have the same value.
  const std::string value = fmt::format("{}.{}", library_.name(), ++values_made_);
  const state::Node* node = oracle_.machine().tree().find(path);
  if (node == nullptr) return write(create(path, value));

  switch (dice_.below(9)) {
    case 0:
      return write(set_data(path, value));
    case 1:
      return write(set_data(path, value, node->version));
    case 2:
      return write(multi({set_data(any_key(), value), set_data(path, value, node->version)}));
    case 3:
      if (ephemerals_.size() < 2) {
        ephemerals_.push_back("/" + value);
        return write(create(ephemerals_.back(), value, CreateMode::ephemeral));
      }
      write(remove(ephemerals_.back()));
      return ephemerals_.pop_back();
    case 4:
      send_if_connected(sync(path));
      return read(path);
    default:
      return read(path);
  }
}

void Client::write(const Request& request) {
  send_if_connected(request, [this] { ++writes_answered; });
}

void Client::read(const std::string& path) {
  const bool sets_watch = dice_.percent(50);
  client::Request request = ShippedClient::encode(get_data(path, sets_watch));
  if (sets_watch) {
    request.watch = watch_;
    request.watch_key = {wire::WatchKind::data, path};
  }
  submit(std::move(request), [=, this](const Message* reply) {
    if (reply != nullptr) view_.check_read(path, sets_watch, *reply);
  });
}

void Client::open_stream() {
  // With the small buffer, the member often has to wait for credit.
  const StreamOptions options{
      .with_data = true, .progress = 300ms, .buffer_bytes = dice_.one_of<std::size_t>({2'000, 4'000'000})};
  stream_ = std::make_shared<client::StreamBox>(loop_, ++streams_made_, "/", options);
  // The stream wakes the Session from inside the Session's own call, so the answer has to wait for that to return.
  stream_->wake_session = [this, id = stream_->id] { timeline_.after(0s, [this, id] { library_.review_stream(id); }); };
  stream_->listen([this](const Outcome<Batch>& batch) { on_batch(batch); }, {});
  submit(client::encode(op::OpenStream("/", options), stream_), [this](const Message* reply) {
    if (reply == nullptr) return stream_.reset();
    require(reply->error == Error::ok, "{} cannot open a stream: {}", library_.name(), name_of(reply->error));
    stream_position_ = stream_->position();
  });
}

void Client::submit(client::Request request, std::function<void(const Message*)> on_reply) {
  ++pending_;
  library_.submit(std::move(request), [this, on_reply = std::move(on_reply)](const client::Answer& answer) {
    --pending_;
    // An error that the Session has made up has no zxid. Every real reply has one, since opening a session takes one.
    if (answer.zxid == Zxid{}) return on_reply(nullptr);
    view_.check_reply(answer.zxid);
    const Message reply{.zxid = answer.zxid, .error = answer.error, .body = std::string(answer.body)};
    on_reply(&reply);
  });
}

void Client::on_event(const Outcome<Event>& event) {
  if (event.error == Error::session_expired) return view_.clear_watches();
  require(event.error == Error::ok, "{} loses its watches: {}", library_.name(), name_of(event.error));
  view_.check_event(event->path);
}

void Client::on_batch(const Outcome<Batch>& batch) {
  if (!batch) return on_stream_ended(batch.error);
  const auto is_same = [](const Change& told, const Oracle::Change& real) {
    return told.zxid == real.zxid && told.type == real.type && told.path == real.path && told.data == real.data;
  };
  const Zxid from = stream_position_.value();
  const Zxid to = batch->position;
  require(batch->type == BatchType::changes && from <= to && to <= oracle_.machine().last_zxid() &&
              std::ranges::equal(batch->changes, oracle_.changes(from, to), is_same),
          "P7: the stream of {} is wrong between zxids {} and {}", library_.name(), to_int(from), to_int(to));
  stream_position_ = to;
}

void Client::on_stream_ended(Error reason) {
  require(reason == Error::compacted, "P7: the stream of {} ends with {}", library_.name(), name_of(reason));
  // A member that has dropped the connection may have restarted since it answered, with a different history.
  if (Node* node = library_.accepting_node()) {
    require(stream_position_ < node->service().history.floor(),
            "P7: {} is told that its position is compacted, but member {} still has it", library_.name(), node->id());
  }
  stream_ = nullptr;
  stream_position_.reset();
}

}  // namespace rookery::test
