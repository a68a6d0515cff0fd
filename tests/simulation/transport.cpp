#include "simulation/transport.hpp"

#include "simulation/ensemble.hpp"

namespace rookery::test {
namespace {

using namespace std::chrono_literals;

/// P6 leaves a twelfth of the session timeout for a reply to reach its client after the member has released it. That is
/// 83 ms for the shortest timeout in the simulation, so a hand-off must take less.
constexpr Duration longest_hand_off = 50ms;

}  // namespace

Transport::Transport(Ensemble& ensemble, Node& node, Client& client, std::uint64_t seed)
    : ensemble_(ensemble),
      timeline_(ensemble.timeline),
      node_(node),
      client_(&client),
      dice_(seed),
      is_on_core_thread_(dice_.percent(25)),
      most_bytes_per_read_(dice_.percent(10) ? 50 : 65'536),
      partial_write_percent_(dice_.one_of({0, 0, 30})) {}

void Transport::connect() {
  if (!node_.is_running()) return on_crash();
  node_.transports.push_back(shared_from_this());
  to_member([this] {
    session_ = &node_.member().on_accepted(*this, {.peer = {"127.0.0.1", 50'000}});
    node_.member().on_certified(*session_, std::string(operator_subject));
  });
}

void Transport::write(std::string_view bytes) {
  unread_.append(bytes);
  read_socket();
}

void Transport::hang_up(Duration unnoticed) {
  client_ = nullptr;
  if (!is_link_open_) return;
  timeline_.after(unnoticed, [this, self = shared_from_this()] {
    close_socket();
    to_member([this] { node_.member().on_disconnected(*session_); });
  });
}

void Transport::on_crash() {
  close_socket();
  close();
}

void Transport::receive(member::LentInput input) {
  ROOKERY_CHECK(is_link_open_);
  to_transport([this, lent = std::make_shared<member::LentInput>(std::move(input))] {
    ROOKERY_CHECK(input_ == nullptr);
    input_ = lent;
    read_socket();
  });
}

void Transport::send(Buffer output, Instant deadline) {
  ROOKERY_CHECK(is_link_open_ && !output.empty());
  is_inside_send_ = true;
  to_transport(
      [this, deadline, handed = std::make_shared<Buffer>(std::move(output))] { write_socket(handed, deadline); });
  is_inside_send_ = false;
}

void Transport::close() {
  ROOKERY_CHECK(is_link_open_);
  is_link_open_ = false;
  to_transport([this] { close_socket(); });
  // This may destroy the transport, so it comes last.
  std::erase(node_.transports, shared_from_this());
}

void Transport::read_socket() {
  while (input_ != nullptr && !unread_.empty()) {
    const std::string_view piece = unread_.view().substr(0, std::min(most_bytes_per_read_, input_->room()));
    input_->bytes.append(piece);
    unread_.consume(piece.size());
    if (input_->must_return())
      to_member([this, input = std::move(input_)] { node_.member().on_received(*session_, std::move(input->bytes)); });
  }
}

void Transport::write_socket(const std::shared_ptr<Buffer>& output, Instant deadline) {
  if (node_.is_running() && !node_.is_awake()) {
    return node_.run([this, self = shared_from_this(), output, deadline] {
      if (is_socket_open_) write_socket(output, deadline);
    });
  }
  if (is_on_core_thread_ || node_.now().steady <= deadline) {
    const std::size_t taken = dice_.percent(partial_write_percent_) ? 1 + dice_.below(output->size()) : output->size();
    to_client([bytes = std::string(output->view().substr(0, taken))](Client& client) { client.on_received(bytes); });
    output->consume(taken);
  }
  const bool is_full = !output->empty();
  to_member([this, output] { node_.member().on_sent(*session_, std::move(*output)); });
  if (!is_full) return;
  timeline_.after(dice_.between(1us, 1ms), [this, self = shared_from_this()] {
    if (is_socket_open_) to_member([this] { node_.member().on_writable(*session_); });
  });
}

void Transport::close_socket() {
  if (!is_socket_open_) return;
  is_socket_open_ = false;
  input_ = nullptr;
  to_client([](Client& client) { client.on_closed(); });
}

void Transport::to_transport(Timeline::Action action) {
  if (!is_socket_open_) return;
  if (is_on_core_thread_) return action();
  last_arrival_at_transport_ = pick_arrival(last_arrival_at_transport_);
  timeline_.at(last_arrival_at_transport_, [this, self = shared_from_this(), action = std::move(action)] {
    if (is_socket_open_) action();
  });
}

void Transport::to_member(Timeline::Action call) {
  // `on_sent` is the only call that Link allows from inside the member's own call.
  if (is_on_core_thread_ && is_inside_send_) return call();
  last_arrival_at_member_ = pick_arrival(last_arrival_at_member_);
  Timeline::Action call_if_open = [this, self = shared_from_this(), call = std::move(call)] {
    if (is_link_open_) call();
  };
  timeline_.at(last_arrival_at_member_, [&node = node_, call_if_open = std::move(call_if_open)]() mutable {
    node.run(std::move(call_if_open));
  });
}

void Transport::to_client(std::function<void(Client&)> call) {
  timeline_.after(0s, [this, self = shared_from_this(), call = std::move(call)] {
    if (client_ != nullptr) call(*client_);
  });
}

Instant Transport::pick_arrival(Instant previous) {
  const Instant now = timeline_.now();
  if (is_on_core_thread_) return now;
  if (dice_.percent(ensemble_.slow_hand_off_percent))
    return std::max(previous, now + dice_.between(10ms, longest_hand_off));
  return std::max(previous, now + (dice_.percent(50) ? 0us : dice_.between(1us, 100us)));
}

}  // namespace rookery::test
