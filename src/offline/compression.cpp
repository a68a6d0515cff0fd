#include "offline/compression.hpp"

#define ZLIB_CONST
#include <fmt/core.h>
#include <snappy.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "wire/jute.hpp"

namespace rookery::offline {
namespace {

const Bytef* bytes_of(std::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }

}  // namespace

std::string gunzip(std::string_view bytes) {
  constexpr int gzip_format = MAX_WBITS + 16;
  constexpr std::size_t step = 256 * limits::kib;
  z_stream stream{};
  const int init_status = inflateInit2(&stream, gzip_format);
  ROOKERY_CHECK(init_status == Z_OK);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ending(&stream, inflateEnd);

  std::string plain;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    plain.resize(stream.total_out + step);
    stream.next_in = bytes_of(bytes) + stream.total_in;
    stream.avail_in = static_cast<uInt>(std::min(bytes.size() - stream.total_in, step));
    stream.next_out = reinterpret_cast<Bytef*>(plain.data()) + stream.total_out;
    stream.avail_out = step;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      throw Failure(fmt::format("gzip: {}", stream.msg != nullptr ? stream.msg : "it is cut short"));
  }
  plain.resize(stream.total_out);
  return plain;
}

std::string unsnappy(std::string_view bytes) {
  constexpr std::string_view magic("\x82SNAPPY\0", 8);
  constexpr std::size_t header_bytes = 16;
  if (!bytes.starts_with(magic) || bytes.size() < header_bytes) throw Failure("snappy: it has no header");

  std::string plain;
  std::string piece;
  for (wire::Reader chunks(bytes.substr(header_bytes)); !chunks.rest().empty(); plain += piece) {
    const auto chunk = chunks.read<std::string_view>();
    // The chunk is validated first, because Uncompress allocates whatever length a damaged chunk claims.
    if (!snappy::IsValidCompressedBuffer(chunk.data(), chunk.size()) ||
        !snappy::Uncompress(chunk.data(), chunk.size(), &piece))
      throw Failure("snappy: a chunk is damaged or cut short");
  }
  return plain;
}

// An empty view may have a null pointer. For a null pointer, zlib ignores `so_far` and returns the initial value.

std::uint32_t adler_sum(std::string_view bytes, std::uint32_t so_far) {
  return bytes.empty() ? so_far : static_cast<std::uint32_t>(adler32_z(so_far, bytes_of(bytes), bytes.size()));
}

std::uint32_t crc_sum(std::string_view bytes, std::uint32_t so_far) {
  return bytes.empty() ? so_far : static_cast<std::uint32_t>(crc32_z(so_far, bytes_of(bytes), bytes.size()));
}

}  // namespace rookery::offline
