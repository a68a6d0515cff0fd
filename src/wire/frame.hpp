#pragma once

// Every message, in both directions, is a frame: a four-byte length, followed by that many bytes.

#include <cstdint>
#include <string_view>

#include "base/buffer.hpp"
#include "wire/jute.hpp"

namespace rookery::wire {

inline constexpr std::size_t length_bytes = sizeof(std::int32_t);

template <class... Ts>
void write_frame(Buffer& out, const Ts&... values) {
  const std::size_t size = encoded_size(values...);
  fill(out.extend(length_bytes + size), static_cast<std::int32_t>(size), values...);
}

/// Begins a frame that is written piece by piece. Returns the frame's offset in `out`, which `end_frame` needs.
inline std::size_t begin_frame(Buffer& out) {
  out.extend(length_bytes);
  return out.size() - length_bytes;
}

inline void end_frame(Buffer& out, std::size_t start) {
  store(out.data() + start, static_cast<std::int32_t>(out.size() - start - length_bytes));
}

struct Frame {
  enum class Status { whole, incomplete, too_long };

  Status status = Status::incomplete;
  std::size_t size = 0;  ///< Includes the length field. It is 0 until the length field has arrived.
  std::string_view body;
};

/// Looks at the first frame in `bytes`. A negative length counts as too long.
inline Frame peek_frame(std::string_view bytes, std::size_t max_length) {
  if (bytes.size() < length_bytes) return {};
  const std::size_t length = load<std::uint32_t>(bytes.data());
  const std::size_t size = length_bytes + length;
  if (length > max_length) return {Frame::Status::too_long, size};
  if (bytes.size() < size) return {Frame::Status::incomplete, size};
  return {Frame::Status::whole, size, {bytes.data() + length_bytes, length}};
}

}  // namespace rookery::wire
