#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rookery::offline {

// Both throw Failure if the bytes are damaged or cut short.

std::string gunzip(std::string_view bytes);
/// For the stream format of snappy-java.
std::string unsnappy(std::string_view bytes);

/// Each goes on from the sum of the bytes before.
std::uint32_t adler_sum(std::string_view bytes, std::uint32_t so_far = 1);
std::uint32_t crc_sum(std::string_view bytes, std::uint32_t so_far = 0);

}  // namespace rookery::offline
