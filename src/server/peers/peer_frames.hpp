#pragma once

// How the messages between two members are laid out in the stream of bytes. Nothing here does any I/O.
//
// A frame is a big-endian 32-bit size, and then that many bytes. Usually these are one whole message. But a large
// message of the bulk lane is cut into parts, so that urgent messages can go between them. Each part is a frame whose
// size has the top bit set. The parts of one message add up to the 32-bit size of its envelope, the 32-bit size of its
// attachment, the envelope and the attachment. Only one message is in parts at a time.

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "member/replica/peer_network.hpp"

namespace rookery::server {

/// Queues the messages of a link's two lanes, and copies them into the stream a little at a time.
class FrameWriter {
 public:
  /// Until this is called, each message is sent as one frame, and none may have an attachment.
  void allow_parts() { allows_parts_ = true; }
  void add(replica::PeerMessage message);
  bool empty() const { return urgent_.empty() && bulk_.empty(); }
  /// Appends to `output` until that holds at least `limit` bytes, or nothing is left. Returns how many of the messages'
  /// own bytes it has appended.
  std::size_t write(Buffer& output, std::size_t limit);

 private:
  std::size_t write_urgent(Buffer& output);
  std::size_t write_bulk(Buffer& output);

  std::deque<replica::PeerMessage> urgent_;
  std::deque<replica::PeerMessage> bulk_;
  std::size_t bulk_written_ = 0;  ///< How much of `bulk_.front()` is in the stream.
  bool allows_parts_ = false;
};

/// Takes the messages out of the stream. A message in parts is put together as its parts arrive, so no step copies the
/// whole of it.
class FrameReader {
 public:
  struct Message {
    std::string_view envelope;  ///< Valid until the next call, or until the input is changed.
    std::string attachment;
  };

  /// The limit starts at 1 KiB, so that a connection costs little memory until the two members have finished their
  /// handshake.
  void set_max_message_bytes(std::size_t bytes) { max_message_bytes_ = bytes; }
  /// Consumes whole frames from `input` until they complete a message. Returns nothing if more input is needed, or if
  /// there is a fault.
  std::optional<Message> next(Buffer& input);
  /// What is wrong with the stream, or an empty string. The text calls the other end "it".
  const std::string& fault() const { return fault_; }

 private:
  bool is_allowed(std::size_t message_bytes);
  void begin_message(std::string_view& part);
  void add_part(std::string_view part);

  std::size_t max_message_bytes_ = 1024;
  std::string fault_;

  // The message that is arriving in parts.
  std::size_t missing_bytes_ = 0;  ///< 0 if there is no such message.
  std::size_t envelope_bytes_ = 0;
  std::string envelope_;
  std::string attachment_;
};

}  // namespace rookery::server
