#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace rookery::test {

/// How many seeds a property test tries: `usual`, or for a longer search the number in ROOKERY_SEEDS.
inline std::uint64_t seeds(std::uint64_t usual) {
  const char* given = std::getenv("ROOKERY_SEEDS");
  return given != nullptr ? std::stoull(given) : usual;
}

}  // namespace rookery::test
