#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "base/time.hpp"
#include "member/requests/link.hpp"

namespace rookery::member {

/// The bytes that a client has sent and the member has not taken yet. The one buffer that holds them is either here or
/// lent to the transport.
class Input {
 public:
  static constexpr std::size_t least_credit = 2 * limits::kib;
  static constexpr std::size_t most_credit = 128 * limits::kib;

  /// Empty while the buffer is lent.
  std::string_view view() const { return buffer_.view(); }
  /// Takes out the first frame.
  void consume(std::size_t bytes) {
    buffer_.consume(bytes);
    is_reserved_ = false;
    extra_bytes_ = 0;
  }

  /// When the buffer last came back. It is lent only while it holds no whole request, so each whole request in it
  /// arrived at that time.
  Instant arrived() const { return arrived_; }

  /// How much the transport may read at a time without asking. It starts small, because thousands of idle clients may
  /// all begin to send at once, and grows whenever the client uses it up.
  std::size_t credit() const { return credit_; }

  /// Makes room for all of the first frame, which is larger than the credit. `extra_bytes` is the memory that the
  /// request will need besides, and counts as held from now on.
  void reserve(std::size_t frame_bytes, std::size_t extra_bytes) {
    is_reserved_ = true;
    extra_bytes_ = extra_bytes;
    buffer_.reserve(with_start_of_next(frame_bytes) - buffer_.size());
  }
  bool is_reserved() const { return is_reserved_; }

  bool is_lent() const { return is_lent_; }
  /// `share` is the most credit that one connection may have.
  LentInput lend(std::size_t max_frame_length, std::size_t share) {
    ROOKERY_CHECK(!is_lent_);
    // The member cannot free a buffer that is lent, and an idle client would keep it for ever.
    if (buffer_.empty() || (!is_reserved_ && buffer_.capacity() > 4 * credit_)) buffer_.shrink();
    credit_ = std::clamp(share, least_credit, credit_);
    const std::size_t frame_bytes = wire::peek_frame(buffer_.view(), max_frame_length).size;
    lent_credit_ = is_reserved_
                       ? with_start_of_next(frame_bytes)
                       : std::max(std::min(frame_bytes, limits::small_message_bytes), buffer_.size() + credit_);
    lent_capacity_ = buffer_.capacity();
    is_lent_ = true;
    // The buffer of a large frame comes back after each read, so that the member sees whether the client has stalled.
    return {std::move(buffer_), is_reserved_ ? 0 : lent_capacity_, lent_credit_, max_frame_length};
  }
  void take_back(Buffer buffer, Instant now) {
    ROOKERY_CHECK(is_lent_);
    is_lent_ = false;
    lent_capacity_ = 0;
    if (buffer.size() >= lent_credit_) credit_ = std::min(8 * credit_, most_credit);
    buffer_ = std::move(buffer);
    arrived_ = now;
  }

  /// Whether no bytes are waiting, neither here nor in the lent buffer.
  bool is_idle() const { return buffer_.empty() && lent_capacity_ == 0; }
  std::size_t held_bytes() const { return buffer_.capacity() + lent_capacity_ + extra_bytes_; }
  void free_if_idle() {
    if (buffer_.empty()) buffer_.shrink();
  }

  /// For a client that is about to wait: frees the memory that an earlier, larger frame has left.
  void shrink() {
    if (!is_reserved_ && buffer_.capacity() > 2 * buffer_.size()) buffer_.shrink();
  }

 private:
  /// The read that completes a large frame may run on into the next one, which saves a read.
  static std::size_t with_start_of_next(std::size_t frame_bytes) { return frame_bytes + least_credit; }

  Buffer buffer_;
  Instant arrived_;
  std::size_t lent_capacity_ = 0;
  std::size_t credit_ = least_credit;
  std::size_t lent_credit_ = 0;
  std::size_t extra_bytes_ = 0;
  bool is_lent_ = false;
  bool is_reserved_ = false;
};

}  // namespace rookery::member
