#pragma once

// The boundary between a client's session, which lives on the core thread, and its transport, which does the socket's
// reads and writes, TLS and framing. They share no memory, and no call between them has a result. Buffers change
// owner instead, so each call can become a message to another thread.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/buffer.hpp"
#include "base/time.hpp"
#include "wire/frame.hpp"

namespace rookery::member {

struct Endpoint {
  std::string address;
  std::uint16_t port = 0;
};

/// What is known about a client when its connection is accepted.
struct ClientInfo {
  Endpoint peer;
  /// The handshake opens no session, so the client can read but not write. HTTP reads in this way.
  bool is_sessionless = false;
  /// The client understands Rookery's own errors, without first reading /zookeeper/rookery.
  bool knows_extensions = false;
};

/// A session's input buffer, while it is lent to the transport. The transport appends what arrives.
struct LentInput {
  Buffer bytes;                      ///< Empty, or the start of a frame.
  std::size_t counted_capacity = 0;  ///< The capacity of `bytes` that the member has counted against its bound.
  /// The transport reads no more than makes `bytes` this long, so that what the member has no room for waits in the
  /// socket. Only the rest of a TLS record may go beyond it.
  std::size_t credit = 0;
  std::size_t max_frame_length = 0;  ///< The member decides what to do about a longer frame.

  /// How many more bytes the transport may read. This is above zero unless the buffer must be returned.
  std::size_t room() const { return credit - std::min(credit, bytes.size()); }

  /// The transport must stop reading and return the buffer once it starts with a whole frame, or with a length that is
  /// too large, or once it has used up its credit or outgrown the capacity that was counted.
  bool must_return() const {
    return room() == 0 || bytes.capacity() > counted_capacity ||
           wire::peek_frame(bytes.view(), max_frame_length).status != wire::Frame::Status::incomplete;
  }
};

/// The calls from a session to its transport. The transport answers through `Member`, in order and after any delay.
/// Only `on_sent` may be called from inside one of these functions.
class Link {
 public:
  /// Asks for one call of `Member::on_received`. Without a lent buffer the transport does not read its socket.
  virtual void receive(LentInput input) = 0;
  /// Writes as much of `output` as the socket takes without waiting, and returns the rest through `Member::on_sent`.
  /// If there is a rest, `Member::on_writable` follows. The member sends nothing more until those calls have come.
  ///
  /// The session's lease covers the output only until `deadline`. A transport on another thread that gets to the output
  /// later, as after a pause of the process, must write none of it, and act as if the socket were full for a moment.
  virtual void send(Buffer output, Instant deadline) = 0;
  /// Closes the socket and drops what is unsent. The transport must not name the session to the member again.
  virtual void close() = 0;

 protected:
  ~Link() = default;
};

}  // namespace rookery::member
