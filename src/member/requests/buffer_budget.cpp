#include "member/requests/buffer_budget.hpp"

#include <algorithm>

namespace rookery::member {
namespace {

/// Making room for a huge message may close many clients, so they get longer to read their replies.
constexpr Millis stall_time_for_huge{5'000};

std::size_t left_of(std::size_t limit, std::size_t used) { return limit - std::min(used, limit); }

}  // namespace

void BufferBudget::set_connection_count(std::size_t connections) {
  share_ = std::clamp(bound_ / 4 / std::max<std::size_t>(connections, 1), Input::least_credit, Input::most_credit);
}

void BufferBudget::count(ClientSession& client) {
  ClientSession::Share& share = client.share;
  // An empty buffer is kept for the client's next burst only while three quarters of the bound are free.
  if (!is_plentiful()) client.free_idle_buffers();
  const std::size_t bytes = client.held_bytes();
  // A waiting client frees its input only after it gets room. If that input counted as large, the waiting clients could
  // wait for each other for ever.
  const bool is_in_line = share.line == Wait::buffers && client.WaitHook::is_linked();
  const std::size_t moving_bytes = is_in_line ? client.held_output_bytes() : bytes;
  const std::size_t large_bytes = moving_bytes > 4 * small_bytes() ? moving_bytes : 0;

  // These differences may wrap around, and the sums still come out right.
  held_ += bytes - share.counted_bytes;
  client.address->buffer_bytes += bytes - share.counted_bytes;
  large_held_ += large_bytes - share.large_bytes;
  client.address->large_buffer_bytes += large_bytes - share.large_bytes;
  huge_held_ += (is_huge(large_bytes) ? large_bytes : 0) - (is_huge(share.large_bytes) ? share.large_bytes : 0);
  share.counted_bytes = bytes;
  share.large_bytes = large_bytes;
}

std::size_t BufferBudget::pause_bytes(const ClientSession& client) const {
  const std::size_t left = left_of(bound_ / 4 * 3, total());
  const bool has_room = left > 0 && watch::is_within_share(client.address->buffer_bytes, left);
  return has_room ? std::min(limits::pause_bytes, bound_ / 8) : small_bytes();
}

std::size_t BufferBudget::piece_bytes() const {
  return total() <= bound_ / 4 ? std::min(128 * limits::kib, bound_ / 32) : share_;
}

bool BufferBudget::can_defer_events() const {
  constexpr Millis least_age{60'000};
  return service_.settings.history_bytes >= 8 * limits::backlog_bytes && service_.settings.history_age >= least_age;
}

watch::EventSender::Room BufferBudget::event_room() const {
  if (!can_defer_events()) return {limits::backlog_bytes, bound_ / 2, small_bytes(), bound_ / 2};
  // A growing buffer doubles its capacity, so events may take twice their size.
  const std::size_t unflushed_bytes = left_of(bound_ / 2, held_ + service_.shared_values.bytes()) / 2;
  return {limits::backlog_bytes / 2, unflushed_bytes, small_bytes() / 2, bound_ / 2};
}

/// Large messages together may take three quarters of the bound. A huge one, of over a quarter, may take all that is
/// free. If no large message is held, the next one is always admitted.
bool BufferBudget::fits(std::size_t bytes) const {
  const std::size_t large = large_held_ + service_.shared_values.bytes();
  return large == 0 || (total() + bytes <= bound_ && (is_huge(bytes) || large + bytes <= bound_ / 4 * 3));
}

/// An address that already has a large message must leave room for other addresses, and for a huge message that waits.
bool BufferBudget::is_fair(const ClientSession& client, std::size_t bytes) {
  const watch::AddressUse& address = *client.address;
  if (address.large_buffer_bytes == 0) return true;
  if (is_huge(bytes)) return watch::is_within_share(address.buffer_bytes, left_of(bound_, total() + bytes));
  const ClientSession* huge = first_of(huge_);
  if (huge != nullptr && total() - huge_held_ + bytes + huge->share.wanted_bytes > bound_) return false;
  return watch::is_within_share(address.buffer_bytes, left_of(bound_ / 4 * 3, total() + bytes));
}

bool BufferBudget::admit(ClientSession& client, std::size_t bytes) {
  if (bytes <= small_bytes()) return true;
  const bool is_called = called_ == &client;
  if (is_called) called_ = nullptr;
  if (is_called && bytes <= client.share.wanted_bytes) return true;

  count(client);
  const bool is_first = is_called || first_of(is_huge(bytes) ? huge_ : large_) == nullptr;
  if (is_first && fits(bytes) && is_fair(client, bytes)) return true;
  client.share.wanted_bytes = bytes;
  return false;
}

void BufferBudget::enqueue(ClientSession& client) {
  client.input.shrink();
  Lines& lines = is_huge(client.share.wanted_bytes) ? huge_ : large_;
  const auto [line, is_new] = lines.by_address.try_emplace(client.address.get());
  if (is_new) lines.order.push_back(client.address.get());
  // A client that holds a large request goes first. Otherwise more and more such requests would be read meanwhile.
  if (!client.queue.empty() && client.queue.front().body.size() > limits::small_message_bytes) {
    line->second.push_front(client);
  } else {
    line->second.push_back(client);
  }
}

/// Clients leave their lines by themselves, so this first drops the lines at the front that have become empty.
ClientSession* BufferBudget::first_of(Lines& lines) {
  for (; !lines.order.empty(); lines.order.pop_front()) {
    const auto line = lines.by_address.find(lines.order.front());
    if (!line->second.empty()) return &line->second.front();
    lines.by_address.erase(line);
  }
  return nullptr;
}

/// Returns the first client, if there is room for it. An address that has used up its share goes to the back.
ClientSession* BufferBudget::find_callable(Lines& lines) {
  for (std::size_t left = lines.order.size(); left > 0; --left) {
    ClientSession* const first = first_of(lines);
    if (first == nullptr || !fits(first->share.wanted_bytes)) return nullptr;
    if (is_fair(*first, first->share.wanted_bytes)) return first;
    lines.order.push_back(lines.order.front());
    lines.order.pop_front();
  }
  return nullptr;
}

ClientSession* BufferBudget::call_next() {
  for (Lines* lines : {&huge_, &large_}) {
    ClientSession* const client = find_callable(*lines);
    if (client == nullptr) continue;
    client->WaitHook::unlink();
    lines->order.push_back(lines->order.front());
    lines->order.pop_front();
    called_ = client;
    return client;
  }
  return nullptr;
}

std::optional<BufferBudget::Shortage> BufferBudget::shortage() {
  // Replies that could not be put off have overrun the bound by far, so there is no time to wait for a stall.
  if (large_held_ + service_.shared_values.bytes() > 2 * bound_) return Shortage{bound_, Millis(0)};
  if (const ClientSession* waiter = first_of(large_))
    return Shortage{left_of(bound_ / 2, waiter->share.wanted_bytes), limits::stall_time};
  if (total() > bound_ / 4 * 3) return Shortage{bound_ / 2, limits::stall_time};
  if (const ClientSession* waiter = first_of(huge_))
    return Shortage{left_of(bound_, waiter->share.wanted_bytes) / 2, stall_time_for_huge};
  return std::nullopt;
}

}  // namespace rookery::member
