#include "simulation/shipped_client.hpp"

namespace rookery::test {
namespace {

using namespace std::chrono_literals;

class CallWithCallback final : public client::Call {
 public:
  explicit CallWithCallback(ShippedClient::OnAnswer on_answer) : on_answer_(std::move(on_answer)) {}

 private:
  void complete(const client::Answer& answer) override { on_answer_(answer); }

  ShippedClient::OnAnswer on_answer_;
};

}  // namespace

ShippedClient::ShippedClient(Ensemble& ensemble, Millis timeout, Node* only_node)
    : ensemble_(ensemble),
      timeline_(ensemble.timeline),
      dice_(ensemble.dice.roll()),
      name_(fmt::format("client {}", ++ensemble.clients_made)),
      timeout_(timeout),
      only_node_(only_node),
      alarm_lateness_(dice_.percent(50) ? Duration(timeout) / 12 : 0s),
      stops_clock_when_down_(dice_.percent(60)),
      clock_(timeline_.now()),
      clock_read_at_(timeline_.now()),
      session_({.session_timeout = timeout}, client::Chroot(), shared_status_, clock_),
      wiretap_(timeline_, ensemble.oracle, name_, timeout) {
  Oracle::ExpiryListeners& listeners = ensemble.oracle.expiry_listeners;
  expiry_listener_ = listeners.insert(listeners.end(), [this](SessionId session) { on_expiry(session); });
  set_alarm(timeline_.now());
}

ShippedClient::~ShippedClient() {
  ensemble_.oracle.expiry_listeners.erase(expiry_listener_);
  if (transport_ != nullptr) transport_->hang_up(0s);
}

client::Request ShippedClient::encode(const Request& request) {
  return {.frame = client::request_frame(request.op, wire::Raw{request.body}), .is_write = changes_tree(request.op)};
}

void ShippedClient::submit(client::Request request, OnAnswer on_answer) {
  auto call = std::make_shared<CallWithCallback>(std::move(on_answer));
  call->request = std::move(request);
  session_.submit(std::move(call));
  set_alarm(timeline_.now());
}

void ShippedClient::review_stream(std::uint64_t id) {
  session_.review_stream(id);
  set_alarm(timeline_.now());
}

void ShippedClient::vanish(Duration time) {
  step();  // What has been submitted still leaves.
  session_.disconnect("the network is gone", read_clock());
  if (transport_ != nullptr) hang_up(time);
  dial_at_ = timeline_.now() + time;
  set_alarm(dial_at_);
}

Node* ShippedClient::node() const {
  return session_.phase() == client::Session::Phase::open && !is_muted_ ? &transport_->node() : nullptr;
}

void ShippedClient::on_received(std::string_view bytes) {
  wiretap_.on_received(bytes);
  if (!is_down()) {
    input_.append(bytes);
    session_.receive(input_, read_clock());
  }
  step();
}

void ShippedClient::on_closed() {
  session_.disconnect("the server hung up", read_clock());
  hang_up(0s);
  step();
}

void ShippedClient::on_expiry(SessionId session) {
  wiretap_.on_expiry(session);
  check_status();
}

void ShippedClient::step() {
  session_.tick(read_clock());
  ROOKERY_CHECK(session_.phase() != client::Session::Phase::ended);
  if (is_down() && transport_ != nullptr) release_connection();
  if (transport_ == nullptr && timeline_.now() >= dial_at_) dial();
  if (!is_down()) flush();
  check_status();

  if (transport_ == nullptr) set_alarm(dial_at_);
  if (session_.next_tick() != client::never && !is_clock_stopped())
    set_alarm(timeline_.now() + (session_.next_tick() - clock_) * ensemble_.client_clock_divisor + alarm_lateness_);
}

void ShippedClient::dial() {
  Node& node = only_node_ != nullptr ? *only_node_ : ensemble_.any_node(dice_);
  ++dials_;
  transport_ = std::make_shared<Transport>(ensemble_, node, static_cast<Transport::Client&>(*this), dice_.roll());
  transport_->connect();
  waits_like_stock_client_ = dice_.percent(50);
  wiretap_.on_dial();
  session_.dial({line_of(node.id()).host}, read_clock() + timeout_ / 3);
  session_.connected(clock_);
}

void ShippedClient::flush() {
  for (Buffer* output = &session_.output(clock_); !output->empty(); output = &session_.output(clock_)) {
    if (!is_muted_) {
      wiretap_.on_sent(output->view());
      transport_->write(output->view());
      last_sent_ = timeline_.now();
    }
    output->clear();
  }
}

/// The Session has given up its connection. A stock client might not have, because it also counts events as contact,
/// and P6 must hold for it too. So a muted connection, and half of the others, stay open under the wiretap until a
/// stock client would give up. Resuming the session any sooner would renew a lease that may be about to end too early.
void ShippedClient::release_connection() {
  const std::optional<Instant> gives_up_at = wiretap_.stock_client_gives_up_at();
  if ((is_muted_ || waits_like_stock_client_) && gives_up_at > timeline_.now()) return set_alarm(*gives_up_at);
  hang_up(!is_muted_ && dice_.percent(50) ? 0s : dice_.between(0s, 5s));
}

void ShippedClient::hang_up(Duration unnoticed) {
  transport_->hang_up(unnoticed);
  transport_ = nullptr;
  input_.clear();
  is_muted_ = false;
  dial_at_ = timeline_.now() + dice_.between(1ms, 100ms);
}

void ShippedClient::set_alarm(Instant time) {
  if (time >= *alarm_at_) return;
  *alarm_at_ = time;
  timeline_.at(time, [this, time, weak_alarm = std::weak_ptr(alarm_at_)] {
    if (weak_alarm.expired() || *alarm_at_ != time) return;
    *alarm_at_ = Instant::max();
    step();
  });
}

void ShippedClient::check_status() {
  const Status status = shared_status_.status(read_clock());
  require(status.state != State::connected || ensemble_.oracle.machine().find_session(status.session.id) != nullptr,
          "P6: {} reports that it is connected, but its session has expired", name_);
}

Instant ShippedClient::read_clock() {
  if (!is_clock_stopped()) clock_ += (timeline_.now() - clock_read_at_) / ensemble_.client_clock_divisor;
  clock_read_at_ = timeline_.now();
  return clock_;
}

}  // namespace rookery::test
