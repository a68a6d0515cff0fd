#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/buffer.hpp"
#include "base/check.hpp"
#include "wire/frame.hpp"

namespace rookery::watch {

/// The replies and events that one client has not been sent yet, in order.
///
/// New frames collect in a buffer, which is handed to the transport as a whole. The transport writes what the socket
/// takes at once, and returns the buffer with the rest. So bytes never wait in the transport, and the session decides
/// anew before each write whether they may still leave.
class Output {
 public:
  template <class... Values>
  void write_frame(const Values&... values) {
    wire::write_frame(queued_, values...);
    ++new_frames_;
  }

  /// Adds a frame that was encoded once for many clients.
  void append_frame(std::string_view frame) {
    queued_.append(frame);
    ++new_frames_;
  }

  /// Adds bytes that are not a frame: the answer to a four-letter word.
  void append_text(std::string_view text) { queued_.append(text); }

  /// Starts a frame whose body is written in place, to `frame_buffer`. Pass the result to `end_frame` or `drop_frame`.
  std::size_t begin_frame() { return wire::begin_frame(queued_); }
  Buffer& frame_buffer() { return queued_; }
  void end_frame(std::size_t start) {
    wire::end_frame(queued_, start);
    ++new_frames_;
  }
  void drop_frame(std::size_t start) { queued_.truncate(start); }

  /// The bytes that the socket has not taken, whether they are queued here or in the transport.
  std::size_t size() const { return queued_.size() + in_transport_; }
  bool empty() const { return size() == 0; }
  bool has_queued() const { return !queued_.empty(); }

  /// Notes that everything in the output so far was added while there was room for it.
  void reset_backlog() { admitted_ = size(); }
  /// The bytes that were added without regard to room, such as events. These grow when a client reads too slowly.
  std::size_t backlog() const { return size() - admitted_; }

  bool can_hand_over() const { return has_queued() && lent_capacity_ == 0 && !is_socket_full_; }
  Buffer hand_over() {
    ROOKERY_CHECK(can_hand_over());
    in_transport_ = queued_.size();
    lent_capacity_ = queued_.capacity();
    return std::move(queued_);
  }

  /// Takes the buffer back. What the socket did not take goes in front of the frames that were added meanwhile.
  void on_sent(Buffer rest) {
    ROOKERY_CHECK(lent_capacity_ != 0 && rest.size() <= in_transport_);
    const std::size_t sent = in_transport_ - rest.size();
    admitted_ -= std::min(sent, admitted_);
    has_progressed_ = has_progressed_ || sent > 0;
    is_socket_full_ = !rest.empty();
    in_transport_ = 0;
    lent_capacity_ = 0;

    if (rest.empty() && has_queued()) return;
    if (rest.empty()) rest.clear();
    rest.append(queued_.view());
    queued_ = std::move(rest);
  }

  void on_writable() { is_socket_full_ = false; }

  /// Whether the socket has taken any bytes since the last call.
  bool take_progress() { return std::exchange(has_progressed_, false); }
  /// The number of frames that were added since the last call.
  std::uint64_t take_frame_count() { return std::exchange(new_frames_, 0); }

  std::size_t held_bytes() const { return queued_.capacity() + lent_capacity_; }
  void free_if_idle() {
    if (queued_.empty()) queued_.shrink();
  }

 private:
  Buffer queued_;
  std::size_t in_transport_ = 0;
  std::uint64_t new_frames_ = 0;
  std::size_t lent_capacity_ = 0;  ///< Zero unless the transport has a buffer.
  std::size_t admitted_ = 0;       ///< How many of the unsent bytes do not count as backlog.
  bool has_progressed_ = false;
  bool is_socket_full_ = false;
};

}  // namespace rookery::watch
