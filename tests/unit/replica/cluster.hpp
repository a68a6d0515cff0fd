#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <stdexcept>

#include "member/replica/driver.hpp"
#include "member/replica/libraft.hpp"
#include "member/replica/replica.pb.h"
#include "unit/replica/fixture.hpp"

namespace rookery::replica {

using namespace std::chrono_literals;
using Micros = std::chrono::microseconds;

/// One of Raft's safety properties is broken, or the cluster has stopped making progress.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw Violation(otherwise);
}

struct Packet {
  DiskId from = 0;
  DiskId to = 0;
  pb::Raft message;
};

/// Seven drivers with the disk ids 1 to 7, and nothing above them. The test controls their clock, network and disks.
///
/// After each event the cluster checks that a term has one leader, that committed entries never differ or vanish, and
/// that a majority has synced each committed entry. The driver itself checks that libraft and the log agree on the
/// membership.
class Cluster {
 public:
  static constexpr DiskId size = 7;

  /// How long things take. Each jitter adds a random time up to its value, so `jitter` reorders messages.
  struct Conditions {
    Micros network = 200us;
    Micros disk = 1ms;
    Micros transfer = 50ms;
    Micros read = 1ms;  ///< A background job.
    Micros jitter = 0us;
    Micros disk_jitter = 0us;
    double loss = 0;
    double duplicates = 0;  ///< The share of messages that arrive a second time, up to three seconds later.
  };

  /// Starts all seven members on empty disks.
  explicit Cluster(Safeguards safeguards = {}, unsigned seed = 1);
  ~Cluster();

  /// Stores `membership` as the first entry on each of its members, elects member 1, and runs until all are idle.
  void establish(const Membership& membership);

  Conditions conditions;
  bool has_backlog = false;  ///< What the drivers are told about their links.
  std::size_t jobs_started = 0;
  /// The network loses each packet for which this returns true.
  std::function<bool(const Packet&)> drops;
  /// Is called with every packet that is sent, even one that is then lost.
  std::function<void(const Packet&)> watches;

  Instant now() const { return now_; }
  std::uint64_t pick(std::uint64_t low, std::uint64_t high) { return low + random_() % (high - low + 1); }
  bool chance(double share) { return static_cast<double>(pick(0, 9'999)) < share * 10'000; }

  const Driver& operator[](DiskId id) const;
  bool is_up(DiskId id) const;
  /// The leader with the highest term, or 0 if no member leads.
  DiskId leader() const;
  std::size_t snapshots_installed() const { return snapshots_installed_; }

  void run(Micros time);
  /// Returns the time until `is_done` was true. Throws a Violation with the text `otherwise` if `limit` passes first.
  Micros run_until(const std::function<bool()>& is_done, const char* otherwise, Micros limit = 30s);
  /// Calls a member's driver, then applies what it has committed and checks it.
  void act(DiskId id, const std::function<void(Driver&)>& action);
  void deliver(Packet packet);

  /// Drops the other members' requests for votes until `id` leads.
  void elect(DiskId id);
  LogIndex submit(DiskId id, std::size_t padding = 0);
  /// Submits, and waits until that member has applied it.
  LogIndex commit(DiskId id);
  bool change_membership(DiskId id, const Membership& next);
  void transfer_leadership(DiskId id, DiskId transferee);
  /// Takes a checkpoint of what is applied, if that is durable, and keeps `trailing` entries before it.
  void compact(DiskId id, LogIndex trailing = 0);
  /// Throws unless some leader commits a new entry, and every running member of its membership applies the entry.
  void require_progress();

  /// Loses the writes that are not durable.
  void crash(DiskId id);
  void restart(DiskId id);
  void close_link(DiskId id, DiskId peer);
  /// Drops the messages from `from` to `to`, but not those in the other direction.
  void cut(DiskId from, DiskId to) { cuts_.emplace(from, to); }
  void isolate(DiskId id);
  /// Ends all cuts and drops.
  void heal();
  /// Until the member restarts, its writes become durable only when the test calls `sync`.
  void stall_disk(DiskId id);
  void sync(DiskId id, std::size_t writes);
  std::size_t queued_writes(DiskId id) const { return (*this)[id].log().queued_writes(); }

 private:
  struct Member;
  struct Committed {
    LogEntry entry;
    Term committed_in = 0;
  };

  Member& member(DiskId id) const { return *members_.at(id - 1); }
  void after(Micros delay, std::function<void()> event) { events_.emplace(now_ + delay, std::move(event)); }
  Micros up_to(Micros most) { return Micros(pick(0, most.count())); }
  bool step(Instant end);
  void send(const Packet& packet);
  void transfer(DiskId from, DiskId to);
  void start_sync(DiskId id);
  void check_leader(const Driver& driver);
  void check_majority(const Driver& driver) const;
  void apply(Driver& driver);

  Safeguards safeguards_;
  std::mt19937_64 random_;
  Instant now_{1h};
  std::multimap<Instant, std::function<void()>> events_;
  std::vector<std::unique_ptr<Member>> members_;
  std::set<std::pair<DiskId, DiskId>> cuts_;
  std::set<std::pair<DiskId, DiskId>> transfers_;
  DiskId only_candidate_ = 0;

  std::map<Term, DiskId> leaders_;
  std::vector<Committed> committed_;
  std::size_t submitted_ = 0;
  std::size_t snapshots_installed_ = 0;
};

}  // namespace rookery::replica
