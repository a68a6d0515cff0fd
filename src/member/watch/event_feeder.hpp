#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "member/watch/history.hpp"
#include "member/watch/table.hpp"

namespace rookery::watch {

/// Rebuilds one watcher's deferred events from the history, exactly as they would have been sent originally.
/// Unlike a catch-up after a reconnect, it merges none of them.
class EventFeeder {
 public:
  /// Why the last call of `feed` has stopped.
  enum class Stop : std::uint8_t {
    enough,        ///< The range has ended, the buffer is full enough, or the slice is over.
    awaits_block,  ///< The next block is being read from the disk, in a background job.
    lost,          ///< The history no longer holds the range.
  };

  /// One feeder does one slice of work, however often `feed` is called.
  EventFeeder(const Table& table, History& history, const Watcher& watcher)
      : table_(table), history_(history), watcher_(watcher) {}

  /// As Output::Feed describes it.
  std::size_t feed(EventRange& range, Buffer& out, std::size_t enough_bytes);
  Stop stop() const { return stop_; }

 private:
  /// What the watches say about the children of one node.
  struct Parent {
    std::string_view path;
    bool is_watched = false;       ///< The node has a persistent watch, which reports changes of its list of children.
    bool has_watch_above = false;  ///< A recursive watch covers all of the children.
  };

  Kinds kinds_on(std::string_view path, std::uint32_t range) const;
  Parent describe_parent_of(std::string_view path, std::uint32_t range);

  const Table& table_;
  History& history_;
  const Watcher& watcher_;
  std::size_t work_ = 0;
  Stop stop_ = Stop::enough;
};

}  // namespace rookery::watch
