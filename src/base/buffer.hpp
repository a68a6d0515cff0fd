#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace rookery {

/// A queue of bytes in one piece of memory: written at the back, consumed from the front.
/// Only `reserve`, `extend`, `append` and `shrink` move the bytes.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }

  std::size_t size() const { return static_cast<std::size_t>(back_ - front_); }
  std::size_t capacity() const { return static_cast<std::size_t>(end_ - memory_.get()); }
  bool empty() const { return front_ == back_; }
  char* data() { return front_; }
  std::string_view view() const { return {front_, size()}; }

  /// All the free space at the back, at least `bytes` of it. `commit` takes in what was written there.
  std::span<char> reserve(std::size_t bytes) {
    if (static_cast<std::size_t>(end_ - back_) < bytes) [[unlikely]]
      make_room(bytes);
    return {back_, end_};
  }
  void commit(std::size_t bytes) { back_ += bytes; }

  /// Adds `bytes` for the caller to fill in.
  char* extend(std::size_t bytes) {
    char* start = reserve(bytes).data();
    commit(bytes);
    return start;
  }

  void append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }

  void consume(std::size_t bytes) { front_ += bytes; }
  void truncate(std::size_t new_size) { back_ = front_ + new_size; }
  void clear() { front_ = back_ = memory_.get(); }

  /// Gives back the memory that the contents do not need.
  void shrink() { move_to(size()); }

 private:
  void make_room(std::size_t bytes);
  void move_to(std::size_t new_capacity);
  void swap(Buffer& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(front_, other.front_);
    std::swap(back_, other.back_);
    std::swap(end_, other.end_);
  }

  std::unique_ptr<char[]> memory_;
  char* front_ = nullptr;
  char* back_ = nullptr;
  char* end_ = nullptr;
};

}  // namespace rookery
