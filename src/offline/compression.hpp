#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rookery::offline {

// The two decompressors throw Failure if the bytes are damaged or cut short.

std::string gunzip(std::string_view bytes);
/// Reads the stream format of snappy-java, which differs from Snappy's own framing format.
std::string unsnappy(std::string_view bytes);

// Adler-32 and CRC-32. To sum data in pieces, pass the sum of the earlier pieces as `so_far`.
std::uint32_t adler_sum(std::string_view bytes, std::uint32_t so_far = 1);
std::uint32_t crc_sum(std::string_view bytes, std::uint32_t so_far = 0);

}  // namespace rookery::offline
