#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace rookery {

/// A queue of bytes in contiguous memory. Bytes are written at the back and consumed from the front. Only `reserve`,
/// `extend`, `append` and `shrink` move the bytes, and so invalidate pointers and views into the buffer.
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

  /// Returns all the free space at the back, which is at least `bytes` long. After writing there, call `commit` with
  /// the number of bytes written.
  std::span<char> reserve(std::size_t bytes) {
    if (static_cast<std::size_t>(end_ - back_) < bytes) [[unlikely]]
      make_room(bytes);
    return {back_, end_};
  }
  void commit(std::size_t bytes) { back_ += bytes; }

  /// Grows the contents by `bytes` uninitialised bytes, and returns where they start. The caller must fill them in.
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

  /// Frees the memory that the contents do not need.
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
