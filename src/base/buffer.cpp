#include "base/buffer.hpp"

#include <algorithm>

namespace rookery {

void Buffer::make_room(std::size_t bytes) {
  constexpr std::size_t least_capacity = 256;
  const std::size_t held = size();
  const auto consumed = static_cast<std::size_t>(front_ - memory_.get());
  // Slide the contents to the front only if at least a quarter as many bytes have been consumed as must be moved. This
  // keeps the cost for each byte constant, however long the queue is.
  if (held + bytes <= capacity() && held <= consumed * 4) {
    std::memmove(memory_.get(), front_, held);
    front_ = memory_.get();
    back_ = front_ + held;
  } else {
    move_to(std::max({held + bytes, held * 2, least_capacity}));
  }
}

void Buffer::move_to(std::size_t new_capacity) {
  const std::size_t held = size();
  std::unique_ptr<char[]> fresh;
  if (new_capacity > 0) fresh = std::make_unique_for_overwrite<char[]>(new_capacity);
  std::copy_n(front_, held, fresh.get());
  memory_ = std::move(fresh);
  front_ = memory_.get();
  back_ = front_ + held;
  end_ = front_ + new_capacity;
}

}  // namespace rookery
