#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>

#include "base/buffer.hpp"
#include "base/check.hpp"
#include "member/watch/event_range.hpp"
#include "member/watch/shared_values.hpp"
#include "wire/frame.hpp"

namespace rookery::watch {

/// The replies and events that one client has not been sent yet, in order.
///
/// New frames collect in a buffer, which is handed to the transport as a whole. The transport writes what the socket
/// takes at once, and returns the buffer with the rest. So bytes never wait in the transport, and the session decides
/// anew before each write whether they may still leave.
///
/// Two things are not copied into the buffer until the socket has room for them: a large value, and the events of a
/// watcher that has fallen behind. The output is then a list of pieces, and the buffer is its tail.
class Output {
 public:
  /// About the memory that one piece takes, apart from its bytes.
  static constexpr std::size_t piece_bytes = 64;

  template <class... Values>
  void write_frame(const Values&... values) {
    wire::write_frame(tail_, values...);
    ++new_frames_;
  }

  /// Adds a frame that was encoded once for many clients.
  void append_frame(std::string_view frame) {
    tail_.append(frame);
    ++new_frames_;
  }
  /// These two add a large frame without copying it.
  void append_frame(Buffer frame);
  void append_frame(std::shared_ptr<const SharedValue> frame);

  /// Adds bytes that are not a frame: the answer to a four-letter word.
  void append_text(std::string_view text) { tail_.append(text); }

  /// Starts a frame whose body is written in place, to `frame_buffer`. Pass the result to `end_frame` or `drop_frame`.
  std::size_t begin_frame() { return wire::begin_frame(tail_); }
  Buffer& frame_buffer() { return tail_; }
  void end_frame(std::size_t start) {
    wire::end_frame(tail_, start);
    ++new_frames_;
  }
  /// Ends a frame from which the bytes of `value` were left out. They belong at `offset` in the frame buffer.
  void end_frame(std::size_t start, std::size_t offset, std::shared_ptr<const SharedValue> value);
  void drop_frame(std::size_t start) { tail_.truncate(start); }

  /// Adds one event by its place in the history. It joins the last range if nothing else has been added since.
  void defer_event(const EventRange& event);
  /// Keeps the next event from joining the last range.
  void end_range() { is_range_open_ = false; }
  /// Whether some events have yet to be read from the history.
  bool is_behind() const { return ranges_ > 0; }
  /// The oldest range. The output must be behind.
  const EventRange& first_range() const;
  std::uint32_t last_range_number() const { return last_range_number_; }
  /// Turns a long tail into a piece, so that adding more does not have to move it.
  void limit_tail();

  /// The bytes that the socket has not taken, whether they are here or in the transport. Ranges do not count.
  std::size_t size() const { return tail_.size() + piece_size_ + in_transport_; }
  bool empty() const { return !has_queued() && in_transport_ == 0; }
  bool has_queued() const { return !tail_.empty() || !pieces_.empty(); }
  bool has_pieces() const { return !pieces_.empty(); }

  /// Notes that everything in the output so far was added while there was room for it.
  void reset_backlog() { admitted_ = size(); }
  /// The memory that was added without regard to room, such as for events. It grows when a client reads too slowly.
  std::size_t backlog() const { return size() - admitted_ + pieces_.size() * piece_bytes; }

  /// Appends events from the front of the range to the buffer, until that holds the given number of bytes, and takes
  /// them out of the range. Returns how many it has appended, which may be none.
  using Feed = std::function<std::size_t(EventRange&, Buffer&, std::size_t enough_bytes)>;

  bool can_hand_over() const { return has_queued() && lent_capacity_ == 0 && !is_socket_full_; }
  /// Copies about `enough_bytes` from the first pieces into one buffer. Returns false if that yields no bytes.
  bool gather(std::size_t enough_bytes, const Feed& feed);
  /// If the output has pieces, `gather` must have just returned true.
  Buffer hand_over();
  /// Takes the buffer back. What the socket did not take goes in front of everything else.
  void on_sent(Buffer rest);
  void on_writable() {
    has_progressed_ = has_progressed_ || is_socket_full_;
    is_socket_full_ = false;
  }
  bool is_socket_full() const { return is_socket_full_; }

  /// Whether the socket has taken any bytes, or has got room again, since the last call.
  bool take_progress() { return std::exchange(has_progressed_, false); }
  /// The number of frames that were added since the last call.
  std::uint64_t take_frame_count() { return std::exchange(new_frames_, 0); }

  /// The memory that this output alone holds. Shared values are counted by SharedValues.
  std::size_t held_bytes() const {
    return tail_.capacity() + lent_capacity_ + piece_capacity_ + pieces_.size() * piece_bytes;
  }
  void free_if_idle() {
    if (tail_.empty()) tail_.shrink();
  }

 private:
  struct SharedPart {
    std::shared_ptr<const SharedValue> value;
    std::size_t sent = 0;
  };
  using Piece = std::variant<Buffer, SharedPart, EventRange>;

  void seal_tail();
  void push_shared(std::shared_ptr<const SharedValue> value);
  void push_front(Buffer bytes);
  Buffer pop_front();
  bool gather_first(Buffer& out, std::size_t enough_bytes, const Feed& feed);

  Buffer tail_;
  std::uint64_t new_frames_ = 0;
  std::size_t in_transport_ = 0;
  std::size_t admitted_ = 0;    ///< How many of the unsent bytes do not count as backlog.
  std::size_t piece_size_ = 0;  ///< The unsent bytes in `pieces_`.
  std::size_t ranges_ = 0;      ///< How many of `pieces_` are ranges.
  std::list<Piece> pieces_;     ///< These come before the tail.
  std::size_t piece_capacity_ = 0;
  std::size_t lent_capacity_ = 0;  ///< Zero unless the transport has a buffer.
  std::uint32_t last_range_number_ = 0;
  bool is_range_open_ = false;
  bool has_progressed_ = false;
  bool is_socket_full_ = false;
};

}  // namespace rookery::watch
