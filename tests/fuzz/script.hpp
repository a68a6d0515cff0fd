#pragma once

#include <cstdint>

namespace rookery::fuzz {

/// A script is a row of moves. Each is a byte, with the client in its lowest bit and one of these above it, then a byte
/// with a length, then that many bytes.
enum class Move : std::uint8_t {
  request,   ///< The bytes are an opcode and a body.
  bytes,     ///< They are sent as they are.
  connect,   ///< With a handshake, unless the length is odd.
  throttle,  ///< The socket takes as many bytes as the length, or any number if that is zero.
  wait,      ///< Ten milliseconds for each byte.
  settle,
  restart,
  count,
};

}  // namespace rookery::fuzz
