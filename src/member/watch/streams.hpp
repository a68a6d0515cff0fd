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
#include "member/watch/heat.hpp"
#include "member/watch/roots.hpp"
#include "member/watch/stream.hpp"

namespace rookery::watch {

/// All the open streams, and which of them runs next.
///
/// A stream that has caught up is parked under its path, and costs nothing until a change there wakes it.
class Streams {
 public:
  Streams(const state::Machine& machine, History& history, Outbox& outbox, Allowance& allowance, Heat& heat)
      : machine_(machine), history_(history), outbox_(outbox), allowance_(allowance), heat_(heat) {}

  /// Returns the position that it starts from.
  Result<Zxid> open(Watcher& watcher, StreamRequest request, Instant now);
  Error grant(const Watcher& watcher, std::uint64_t id, std::uint64_t credit);
  Error close(const Watcher& watcher, std::uint64_t id);
  void close_all(const Watcher& watcher);

  /// Must be told of each change just before the history is.
  void wake(std::string_view path, Zxid zxid) {
    if (!parking_.empty()) wake_parked(path, zxid);
  }
  /// The watcher's socket has taken some of its output.
  void unblock(const Watcher& watcher);

  /// Runs streams for a bounded time, or until the outbox should be flushed.
  void run(Instant now);
  bool has_ready() const { return !ready_.empty(); }
  std::optional<Instant> next_due() const;

  std::size_t count() const { return count_; }
  std::size_t count_of(const Watcher& watcher) const;
  std::size_t count_on(std::string_view path) const;
  /// The streams on `path`, and those above it whose scope it is in.
  void for_each_on(std::string_view path, const std::function<void(const Stream&)>& visit) const;

  struct Figures {
    std::size_t behind = 0;
    std::int64_t lag = 0;  ///< Of the slowest, in transactions.
    std::uint64_t compacted = 0;
  };
  Figures figures() const;

 private:
  /// Time, then age: so that the order never depends on addresses.
  using Alarm = std::pair<Instant, std::uint64_t>;
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  struct Parking;

  /// Is in at most one queue: parked, ready or blocked.
  struct Entry : Stream, Hook {
    using Stream::Stream;

    Parking* parking = nullptr;
    std::size_t index = 0;  ///< In the streams of its parking.
    std::uint64_t serial = 0;
    std::optional<Instant> alarm;
  };
  using Queue = boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>>;

  struct Parking {
    std::string path;
    std::array<Queue, 3> by_scope;
    std::vector<Entry*> streams;  ///< On this path, parked or not.
  };
  struct Reader {
    Queue blocked;  ///< Waiting for the socket.
    absl::node_hash_map<std::uint64_t, Entry> streams;
  };

  Entry* find(const Watcher& watcher, std::uint64_t id);
  void wake_parked(std::string_view path, Zxid zxid);
  void run_one(Entry& entry, Instant now, std::size_t& work);
  void set_alarm(Entry& entry, std::optional<Instant> time);
  void release(Entry& entry);

  const state::Machine& machine_;
  History& history_;
  Outbox& outbox_;
  Allowance& allowance_;
  Heat& heat_;

  absl::flat_hash_map<std::string_view, std::unique_ptr<Parking>> parking_;  ///< By the path that each holds.
  Roots roots_;
  Queue ready_;
  absl::btree_map<Alarm, Entry*> alarms_;
  absl::node_hash_map<const Watcher*, Reader> readers_;
  std::uint64_t last_serial_ = 0;
  std::size_t count_ = 0;
  std::uint64_t compacted_ = 0;
};

}  // namespace rookery::watch
