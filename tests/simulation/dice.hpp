#pragma once

#include <chrono>
#include <cstdint>
#include <iterator>
#include <random>

namespace rookery::test {

using Duration = std::chrono::nanoseconds;

/// Seeded random choices. It does not use the standard distributions, because those differ between standard libraries,
/// and a seed must give the same run everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t roll() { return engine_(); }
  std::uint64_t below(std::uint64_t end) { return roll() % end; }
  bool percent(std::uint64_t chance) { return chance > 0 && below(100) < chance; }
  Duration between(Duration least, Duration most) { return least + Duration(below((most - least).count() + 1)); }
  auto pick(const auto& choices) { return *std::next(std::begin(choices), below(std::size(choices))); }
  template <class Choice>
  Choice one_of(std::initializer_list<Choice> choices) {
    return pick(choices);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace rookery::test
