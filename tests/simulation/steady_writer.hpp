#pragma once

#include <string>

#include "simulation/shipped_client.hpp"

namespace rookery::test {

/// A client that shows whether one member makes progress. It opens a new session on that member, and makes one write
/// at a time, at least `pace` apart. The first write on each connection waits for `pace` too.
class SteadyWriter {
 public:
  SteadyWriter(Ensemble& ensemble, Node& node, Millis timeout, Duration pace, std::size_t value_bytes);

  /// Makes the next write if it is due. Must be called every few milliseconds.
  void step();

  MemberId member() const { return member_; }
  ShippedClient& library() { return library_; }

  std::size_t writes = 0;  ///< Counts the writes that have succeeded.

 private:
  const Timeline& timeline_;
  MemberId member_;
  Duration pace_;
  std::size_t value_bytes_;
  ShippedClient library_;

  std::uint64_t values_made_ = 0;
  Instant next_write_;
  bool awaits_answer_ = false;
};

}  // namespace rookery::test
