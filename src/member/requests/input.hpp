#pragma once

#include <string_view>
#include <utility>

#include "base/check.hpp"
#include "base/time.hpp"
#include "member/requests/link.hpp"

namespace rookery::member {

/// The bytes that a client has sent and the member has not taken yet. The one buffer that holds them is either here or
/// lent to the transport.
class Input {
 public:
  /// Empty while the buffer is lent.
  std::string_view view() const { return buffer_.view(); }
  void consume(std::size_t bytes) { buffer_.consume(bytes); }

  /// When the buffer last came back. It is lent only while it holds no whole request, so each whole request in it
  /// arrived at that time.
  Instant arrived() const { return arrived_; }

  bool has_room_for(std::size_t frame_bytes) const { return frame_bytes <= buffer_.capacity(); }
  /// Makes room for all of the first frame. An eighth more lets the read that completes it run on into the next one.
  void make_room_for(std::size_t frame_bytes) { buffer_.reserve(frame_bytes + frame_bytes / 8 - buffer_.size()); }

  bool is_lent() const { return is_lent_; }
  LentInput lend(std::size_t max_frame_length) {
    ROOKERY_CHECK(!is_lent_);
    // The member cannot free a buffer that is lent, and an idle client would keep it for ever.
    free_if_idle();
    is_lent_ = true;
    lent_capacity_ = buffer_.capacity();
    return {std::move(buffer_), lent_capacity_, lent_capacity_ + 128 * 1024, max_frame_length};
  }
  void take_back(Buffer buffer, Instant now) {
    ROOKERY_CHECK(is_lent_);
    is_lent_ = false;
    lent_capacity_ = 0;
    buffer_ = std::move(buffer);
    arrived_ = now;
  }

  /// Whether no bytes are waiting, neither here nor in the lent buffer.
  bool is_idle() const { return buffer_.empty() && lent_capacity_ == 0; }
  std::size_t held_bytes() const { return buffer_.capacity() + lent_capacity_; }
  void free_if_idle() {
    if (buffer_.empty()) buffer_.shrink();
  }

 private:
  Buffer buffer_;
  Instant arrived_;
  std::size_t lent_capacity_ = 0;
  bool is_lent_ = false;
};

}  // namespace rookery::member
