#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/check.hpp"
#include "wire/jute.hpp"

namespace rookery::state {

/// A node's data, which may be null. One allocation holds the length and then the bytes, as on the wire, so the Value
/// itself is only a pointer.
///
/// A large value can have several owners, so that replies need no copy of it. Their number follows the bytes. It is not
/// atomic, so all the owners must be on one thread.
class Value {
 public:
  /// Smaller values are so common that they should not pay for the count of owners.
  static constexpr std::size_t least_shared_bytes = 1'024;

  Value() = default;
  explicit Value(wire::Bytes bytes) { assign(bytes); }
  Value(Value&& other) noexcept : encoded_(std::exchange(other.encoded_, nullptr)) {}
  Value& operator=(Value&& other) noexcept {
    std::swap(encoded_, other.encoded_);
    return *this;
  }
  ~Value() { reset(); }

  void assign(wire::Bytes bytes) {
    if (!bytes) return reset();
    if (encoded_ == nullptr || size() != bytes->size() || has_other_owners()) allocate(bytes->size());
    wire::fill(encoded_, *bytes);
  }

  /// Makes a value of this size, whose bytes the caller must then `fill`.
  static Value unfilled(std::size_t size) {
    Value value;
    value.allocate(size);
    return value;
  }
  void fill(std::size_t offset, std::string_view piece) {
    ROOKERY_CHECK(offset + piece.size() <= size());
    piece.copy(encoded_ + sizeof(std::uint32_t) + offset, piece.size());
  }

  std::size_t size() const { return encoded_ != nullptr ? wire::load<std::uint32_t>(encoded_) : 0; }
  wire::Bytes bytes() const {
    if (encoded_ == nullptr) return std::nullopt;
    return std::string_view(encoded_ + sizeof(std::uint32_t), size());
  }
  /// For prefetching, and to tell whether two values share their bytes.
  const void* address() const { return encoded_; }

  bool can_be_shared() const { return size() >= least_shared_bytes; }
  /// Returns another owner of the same bytes. It keeps them, whatever is assigned to this value later.
  Value share() const {
    ROOKERY_CHECK(can_be_shared());
    wire::store(owners(), wire::load<Owners>(owners()) + 1);
    Value other;
    other.encoded_ = encoded_;
    return other;
  }

 private:
  using Owners = std::uint32_t;

  char* owners() const { return encoded_ + sizeof(std::uint32_t) + size(); }
  bool has_other_owners() const { return can_be_shared() && wire::load<Owners>(owners()) > 1; }

  void allocate(std::size_t size) {
    reset();
    const bool is_large = size >= least_shared_bytes;
    encoded_ = new char[sizeof(std::uint32_t) + size + (is_large ? sizeof(Owners) : 0)];
    wire::store(encoded_, static_cast<std::uint32_t>(size));
    if (is_large) wire::store(owners(), Owners{1});
  }

  void reset() {
    if (has_other_owners()) {
      wire::store(owners(), wire::load<Owners>(owners()) - 1);
    } else {
      delete[] encoded_;
    }
    encoded_ = nullptr;
  }

  char* encoded_ = nullptr;
};

}  // namespace rookery::state
