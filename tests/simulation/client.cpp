// A client's session and its requests. What it checks is in client_checks.cpp.

#include "simulation/client.hpp"

#include "wire/extension.pb.h"

namespace rookery::test {

using namespace std::chrono_literals;
using namespace request;

Client::Client(Ensemble& ensemble, unsigned number, Millis timeout, Duration think_time)
    : ensemble_(ensemble),
      timeline_(ensemble.timeline),
      oracle_(ensemble.oracle),
      dice_(ensemble.dice.roll()),
      number_(number),
      timeout_(timeout),
      think_time_(think_time),
      connection_(std::uint64_t{number} * 1'000'000) {
  timeline_.after(1ms, [this] { tick(); });
}

void Client::tick() {
  timeline_.after(dice_.between(1ms, 2 * think_time_), [this] { tick(); });
  take_input();
  const Instant now = timeline_.now();
  if (wire_ == nullptr) {
    if (now >= away_until_) dial();
  } else if (is_attached_ ? now - last_heard_ > timeout_ * 2 / 3 : now - dialled_ > timeout_ / 3) {
    hang_up(dice_.percent(50) && !is_muted_ ? 0s : dice_.between(0s, 5s));
  } else if (is_attached_ && !is_muted_) {
    if (is_busy && pending_.size() < 16) act();
    if (now - last_sent_ >= timeout_ / 3 - 2 * think_time_) post(ping());
  }
}

void Client::dial() {
  node_ = &ensemble_[1 + dice_.below(ensemble_.nodes.size())];
  if (!node_->is_running()) return;
  wire_ = std::make_shared<WireClient>();
  wire_->subject = operator_subject;
  wire_->session = session_;
  wire_->password = password_;
  wire_->last_zxid = last_zxid_;
  if (dice_.percent(10)) wire_->chunk_bytes = 50;
  wire_->dial(*node_);
  wire_->send_handshake(timeout_);
  dialled_ = last_sent_ = timeline_.now();
  ++connection_;
}

void Client::take_input() {
  if (wire_ == nullptr) return;
  if (!is_attached_ && wire_->bytes_received > 0) on_greeted();
  for (; !wire_->inbox.empty(); wire_->inbox.pop_front()) {
    const Message& message = wire_->inbox.front();
    if (message.xid == wire::xid::event) {
      take_event(message);
    } else if (message.xid == wire::xid::stream) {
      take_batch(message);
    } else {
      take_reply(message);
    }
  }
  if (!wire_->is_open()) hang_up(0s);
}

void Client::on_greeted() {
  if (wire_->session == SessionId{}) {
    require(has_expired_, "P6: client {} is told that its session has expired, and it has not", number_);
    session_ = {};
    has_expired_ = false;
    watches_.clear();
    ephemerals_.clear();
    wire_->bytes_received = 0;
    return;
  }
  session_ = wire_->session;
  require(oracle_.machine().find_session(session_) != nullptr, "P6: client {} is given a session that has expired",
          number_);
  password_ = wire_->password;
  is_attached_ = true;
  last_heard_ = timeline_.now();
  if (!watches_.empty()) {
    std::vector<std::string> paths;
    paths.reserve(watches_.size());
    for (const auto& [path, zxid] : watches_) paths.push_back(path);
    const std::vector<std::string> none;
    post({wire::OpCode::set_watches, wire::encode(last_zxid_, paths, none, none)});
  }
  open_stream();
}

void Client::hang_up(Duration unnoticed) {
  timeline_.after(unnoticed, [node = node_, wire = wire_] { node->run([wire] { wire->cut(); }); });
  wire_ = nullptr;
  is_attached_ = is_muted_ = false;
  pending_.clear();
}

void Client::vanish(Duration time) {
  if (wire_ != nullptr) hang_up(time);
  away_until_ = timeline_.now() + time;
}

bool Client::administer(const Request& request, Timeline::Action on_reply) {
  if (node() != nullptr) post(request).on_reply = std::move(on_reply);
  return node() != nullptr;
}

void Client::act() {
  const auto key = [this] { return fmt::format("/k{}", dice_.below(3)); };
  for (std::uint64_t left = 1 + dice_.below(4); left > 0; --left) {
    const std::string path = key();
    const std::string value = token();
    const state::Node* node = oracle_.machine().tree().find(path);
    switch (node == nullptr ? 0 : 1 + dice_.below(9)) {
      case 0:
        write(create(path, value));
        break;
      case 1:
        write(set_data(path, value));
        break;
      case 2:
        write(set_data(path, value, node->version));
        break;
      case 3:
        write(multi({set_data(key(), value), set_data(path, value, node->version)}));
        break;
      case 4:
        if (ephemerals_.size() < 2) {
          write(create(ephemerals_.emplace_back("/" + value), value, CreateMode::ephemeral));
        } else {
          write(remove(ephemerals_.back()));
          ephemerals_.pop_back();
        }
        break;
      case 5:
        post(sync("/" + value));  // It need not reach the log. The read shows whether it kept its promise.
        read(path, oracle_.machine().last_zxid());
        break;
      default:
        read(path);
    }
  }
}

Client::Pending& Client::post(const Request& request) {
  last_sent_ = timeline_.now();
  if (node_->is_running()) node_->request_turn();
  return pending_.emplace_back(Pending{wire_->post(request), request.op, last_sent_});
}

void Client::write(const Request& request) { post(request).write = &oracle_.expect(connection_, request.body); }

void Client::read(const std::string& path, Zxid floor) {
  const bool watches = dice_.percent(50);
  Pending& pending = post(get_data(path, watches));
  pending.path = path;
  pending.watches = watches;
  pending.floor = floor;
}

void Client::open_stream() {
  wire::pb::OpenStream open;
  open.set_path("/");
  open.set_scope(static_cast<std::int32_t>(Scope::subtree));
  if (stream_position_) open.set_after(to_int(*stream_position_));
  open.set_with_data(true);
  open.set_progress_ms(300);
  open.set_credit(std::uint64_t{1} << 40);
  post({wire::OpCode::open_stream, open.SerializeAsString()});
}

}  // namespace rookery::test
