#pragma once

#include <algorithm>
#include <cstddef>

namespace rookery::watch {

/// Counts the work of a long job, so that the job can run in short slices with other requests served in between.
///
/// One unit of work is about the time that it takes to visit one record of the history or one node of the tree. Work is
/// counted instead of timed so that a simulation replays exactly.
class WorkMeter {
 public:
  /// The work of loading a block of this size, or of building its filter. The result is capped so that a slice which
  /// starts by loading a huge value still has time to get past that value.
  static constexpr std::size_t for_bytes(std::size_t bytes) { return std::min<std::size_t>(bytes / 64, 8'192); }

  void begin_slice(std::size_t units) { slice_end_ = done_ + units; }
  void end_slice() { slice_end_ = done_; }
  void add(std::size_t units) { done_ += units; }

  std::size_t done() const { return done_; }
  bool is_slice_over() const { return done_ >= slice_end_; }

 private:
  std::size_t done_ = 0;
  std::size_t slice_end_ = 0;
};

}  // namespace rookery::watch
