// libFuzzer's side of the target named by ROOKERY_FUZZ_TARGET.

#include <cstdint>

#include "fuzz/targets.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* bytes, std::size_t size, std::size_t most);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  rookery::fuzz::ROOKERY_FUZZ_TARGET({reinterpret_cast<const char*>(bytes), size});
  return 0;
}

/// Now and then starts afresh from sound input, which blind changes would take long to find.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* bytes, std::size_t size, std::size_t most, unsigned seed) {
  if (seed % 16 != 0) return LLVMFuzzerMutate(bytes, size, most);
  std::mt19937_64 random(seed);
  return rookery::fuzz::ROOKERY_FUZZ_START(random).copy(reinterpret_cast<char*>(bytes), most);
}
