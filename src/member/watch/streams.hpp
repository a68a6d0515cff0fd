#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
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
  /// Nothing refers to `watcher` afterwards, and its allowance is given back. If it had many streams, later calls of
  /// `run` free them.
  void close_all(Watcher& watcher);

  /// Must be called for each change before it is appended to the history, because a woken stream starts to read at the
  /// history's current end.
  void wake(std::string_view path, Zxid zxid) {
    if (count_ > 0) wake_parked(path, zxid);
  }
  /// Called when some of the watcher's output has been sent, so that its blocked streams can run again.
  void unblock(const Watcher& watcher);

  /// Runs streams for a bounded time, or until the outbox should be flushed.
  void run(Instant now);
  bool has_ready() const {
    return !ready_.empty() || !closed_.empty() || (!loading_.empty() && seen_reads_ != history_.completed_reads());
  }
  std::optional<Instant> next_due() const;

  std::size_t count() const { return count_; }
  std::size_t count_of(const Watcher& watcher) const;
  std::size_t count_on(std::string_view path) const;

  /// How far `for_each_on` has got.
  struct Listing {
    std::size_t root_size = 0;      ///< The length of the path whose streams are being visited.
    std::uint64_t last_serial = 0;  ///< The last stream on that path that has been visited.
  };
  /// Visits the streams on `path`, and the streams on its ancestors that have `path` in their scope. Returns false if
  /// the slice ends first. Call again with the same `listing` to continue.
  bool for_each_on(std::string_view path, Listing& listing, WorkMeter& work,
                   const std::function<void(const Stream&)>& visit) const;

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
  struct Reader;

  /// Shared by the streams that are parked together. A change wakes them all by filling this in, however many they are.
  /// Each stream then learns of it when it next runs.
  struct Parking {
    std::size_t streams = 0;
    bool is_woken = false;
    Cursor cursor{};  ///< Where the change that woke the streams lies in the history.
    Zxid zxid{};
  };

  /// An open stream. It is in at most one queue: parked, ready, loading or blocked.
  struct Entry : Stream, Hook {
    using Stream::Stream;

    Reader* reader = nullptr;
    PathStreams* on_path = nullptr;
    std::shared_ptr<Parking> parking;  ///< Set from the time that the stream is parked until it learns of a change.
    std::uint64_t serial = 0;
    std::optional<Instant> deadline;
  };
  using Queue = boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>>;

  /// The streams that have caught up, and have the same path and scope.
  struct Parked {
    Queue queue;
    std::shared_ptr<Parking> parking;
  };
  /// The streams that were opened on one path.
  struct PathStreams {
    std::string path;
    std::array<Parked, 3> parked;                    ///< Indexed by Scope.
    absl::btree_map<std::uint64_t, Entry*> streams;  ///< All the streams, parked or not, by their serial numbers.
  };
  /// The streams of one connection.
  struct Reader {
    Queue blocked;  ///< The streams that wait for the connection's output to drain.
    std::map<std::uint64_t, Entry> streams;
    std::size_t bytes = 0;   ///< What the streams have taken from the allowance.
    bool is_closed = false;  ///< The watcher may have been destroyed.
  };
  /// Each key points at the `path` of its value.
  using Shard = absl::flat_hash_map<std::string_view, std::unique_ptr<PathStreams>>;
  static constexpr std::size_t shard_count = 256;

  static std::size_t shard_of(std::string_view path);
  PathStreams* find(std::string_view path) const;
  Entry* find(const Watcher& watcher, std::uint64_t id);
  void wake_parked(std::string_view path, Zxid zxid);
  void run_one(Entry& entry, Instant now, std::size_t& work);
  void park(Entry& entry);
  void notice_wake(Entry& entry);
  void set_timer(Entry& entry, std::optional<Instant> time);
  void count_behind(Zxid position, std::size_t streams);
  void uncount_behind(Zxid position);
  void free_closed(std::size_t most);
  void destroy(Entry& entry);

  const state::Machine& machine_;
  History& history_;
  Outbox& outbox_;
  Allowance& allowance_;
  HotPaths& hot_paths_;

  std::array<Shard, shard_count> by_path_;  ///< Sharded so that growth rehashes only a small part.
  RootLengths roots_;
  Queue ready_;
  Queue loading_;                 ///< The streams that wait for a block of the history.
  std::uint64_t seen_reads_ = 0;  ///< `History::completed_reads` when those streams were last made ready.
  absl::btree_map<Timer, Entry*> timers_;
  absl::flat_hash_map<const Watcher*, std::unique_ptr<Reader>> readers_;
  std::deque<std::unique_ptr<Reader>> closed_;  ///< The readers that are gone, and still have streams to free.
  /// How many of the streams that have not caught up are at each position.
  absl::btree_map<Zxid, std::size_t> behind_by_position_;
  std::size_t behind_ = 0;
  std::uint64_t last_serial_ = 0;
  std::size_t count_ = 0;
  std::uint64_t compacted_ = 0;
};

}  // namespace rookery::watch
