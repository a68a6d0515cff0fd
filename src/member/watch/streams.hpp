#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/node_hash_map.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "member/watch/hot_paths.hpp"
#include "member/watch/root_lengths.hpp"
#include "member/watch/stream.hpp"

namespace rookery::watch {

/// Holds all the open streams of this member, and schedules them.
///
/// A stream that has caught up is parked under its path, and costs nothing until a change there wakes it.
class Streams {
 public:
  Streams(const state::Machine& machine, History& history, Outbox& outbox, Allowance& allowance, HotPaths& hot_paths)
      : machine_(machine), history_(history), outbox_(outbox), allowance_(allowance), hot_paths_(hot_paths) {}

  /// Returns the zxid after which the new stream starts.
  Result<Zxid> open(Watcher& watcher, StreamRequest request, Instant now);
  Error grant(const Watcher& watcher, std::uint64_t id, std::uint64_t credit);
  Error close(const Watcher& watcher, std::uint64_t id);
  void close_all(const Watcher& watcher);

  /// Must be called for each change before it is appended to the history, because a woken stream starts to read at the
  /// history's current end.
  void wake(std::string_view path, Zxid zxid) {
    if (!by_path_.empty()) wake_parked(path, zxid);
  }
  /// Called when some of the watcher's output has been sent, so that its blocked streams can run again.
  void unblock(const Watcher& watcher);

  /// Runs streams for a bounded time, or until the outbox should be flushed.
  void run(Instant now);
  bool has_ready() const { return !ready_.empty(); }
  std::optional<Instant> next_due() const;

  std::size_t count() const { return count_; }
  std::size_t count_of(const Watcher& watcher) const;
  std::size_t count_on(std::string_view path) const;
  /// Visits the streams on `path`, and the streams on its ancestors that have `path` in their scope.
  void for_each_on(std::string_view path, const std::function<void(const Stream&)>& visit) const;

  struct Figures {
    std::size_t behind = 0;       ///< The number of streams that have not caught up.
    std::int64_t lag = 0;         ///< How many transactions the slowest stream is behind.
    std::uint64_t compacted = 0;  ///< The number of streams that have ended with `compacted`.
  };
  Figures figures() const;

 private:
  /// A deadline and the stream's serial number. The serial number breaks ties, so the order is the same in every run.
  using Timer = std::pair<Instant, std::uint64_t>;
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  struct PathStreams;

  /// An open stream. It is in at most one queue: parked, ready or blocked.
  struct Entry : Stream, Hook {
    using Stream::Stream;

    PathStreams* on_path = nullptr;
    std::size_t index = 0;  ///< The stream's index in `on_path->streams`.
    std::uint64_t serial = 0;
    std::optional<Instant> deadline;
  };
  using Queue = boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>>;

  /// The streams that were opened on one path.
  struct PathStreams {
    std::string path;
    std::array<Queue, 3> parked;  ///< The streams that have caught up, indexed by Scope.
    std::vector<Entry*> streams;  ///< All the streams, parked or not.
  };
  /// The streams of one connection.
  struct Reader {
    Queue blocked;  ///< The streams that wait for the connection's output to drain.
    absl::node_hash_map<std::uint64_t, Entry> streams;
  };

  Entry* find(const Watcher& watcher, std::uint64_t id);
  void wake_parked(std::string_view path, Zxid zxid);
  void run_one(Entry& entry, Instant now, std::size_t& work);
  void set_timer(Entry& entry, std::optional<Instant> time);
  void release(Entry& entry);

  const state::Machine& machine_;
  History& history_;
  Outbox& outbox_;
  Allowance& allowance_;
  HotPaths& hot_paths_;

  /// Each key points at the `path` of its value.
  absl::flat_hash_map<std::string_view, std::unique_ptr<PathStreams>> by_path_;
  RootLengths roots_;
  Queue ready_;
  absl::btree_map<Timer, Entry*> timers_;
  absl::node_hash_map<const Watcher*, Reader> readers_;
  std::uint64_t last_serial_ = 0;
  std::size_t count_ = 0;
  std::uint64_t compacted_ = 0;
};

}  // namespace rookery::watch
