#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "member/member.hpp"
#include "support/memory_disk.hpp"

namespace rookery::test {

class WireClient;

/// Moves only when told to. Several hosts may share one.
struct FakeClock {
  Now now{Instant(std::chrono::hours(1)), 1'700'000'000'000};

  void advance(Millis time) {
    now.steady += time;
    now.unix_ms += time.count();
  }
};

/// Runs a member on a memory disk and a fake clock. Nothing happens but inside the calls that a test makes, so a seed
/// replays a run exactly.
///
/// It has no peers, unless a subclass overrides the methods of PeerNetwork.
class MemoryHost : public member::Host, public replica::PeerNetwork {
 public:
  /// The member is not started yet.
  MemoryHost(FakeClock& clock, member::Settings given, std::uint64_t seed)
      : settings(std::move(given)), clock_(clock), random_(seed) {}
  MemoryHost(const MemoryHost&) = delete;
  MemoryHost& operator=(const MemoryHost&) = delete;
  virtual ~MemoryHost() = default;

  /// Makes the member from what is on the disk.
  void start();
  /// Loses the member, its connections and the disk's unfinished writes.
  void crash();
  /// A crash, a start, and all that follows from it at this instant.
  void restart();
  /// For a member that is not running: an empty disk in place of its own.
  void wipe();

  bool is_running() const { return member_.has_value(); }
  member::Member& member() { return member_.value(); }
  const member::Service& service() { return member().service(); }
  MemoryDisk& disk() { return disk_; }
  FakeClock& clock() { return clock_; }

  // Single steps. Each returns whether there was anything to do.

  bool serve_sockets();
  bool take_turn();
  bool finish_log_writes(std::size_t most = std::numeric_limits<std::size_t>::max());
  bool finish_save();
  bool finish_job(replica::Resource resource);
  /// Each of those once, but for the writes that are held.
  bool step();

  /// Steps until nothing is left to do at this instant.
  void settle();
  /// Moves the clock on, and stops to settle whenever the member wants a turn.
  void run_for(Millis time);
  std::size_t queued_jobs(replica::Resource resource) { return jobs_[resource].size(); }
  Instant next_turn() const { return next_turn_; }

  Now now() override { return clock_.now; }
  std::string random_bytes(std::size_t count) override;
  void request_turn() override { next_turn_ = Instant::min(); }
  std::unique_ptr<member::WordAnswer> answer_word(std::string_view /*word*/) override { return nullptr; }
  void run_in_background(replica::Resource resource, std::function<void()> job, std::function<void()> done) override {
    jobs_[resource].push_back({std::move(job), std::move(done)});
  }
  void load_checkpoint(const VisitRecord& visit) override { disk_.load_checkpoint(visit); }
  StoredLog load_log(LogIndex checkpointed) override { return disk_.load_log(checkpointed); }
  Buffer read_block(BlockNumber number) override { return disk_.read_block(number); }
  void write_log(LogWrite write) override { disk_.begin_log_write(std::move(write)); }
  void save(Checkpoint checkpoint) override { disk_.begin_save(std::move(checkpoint)); }
  replica::DiskId disk_id() override { return disk_id_; }
  LogEntry read_entry(LogIndex index) override { return disk_.read_entry(index); }
  std::unique_ptr<SnapshotReader> read_snapshot() override { return disk_.read_snapshot(); }
  std::unique_ptr<SnapshotWriter> write_snapshot() override { return disk_.write_snapshot(); }
  std::uint64_t free_log_bytes() override { return free_bytes; }
  replica::Safeguards safeguards() override { return {waived}; }

  PeerNetwork& network() override { return *this; }
  void set_peers(const Roster& /*peers*/) override {}
  std::string objection_to(const ServerLine& /*peer*/) override { return {}; }
  Millis discovery_time() override { return {}; }
  void send(MemberId /*to*/, replica::PeerMessage /*message*/) override {}
  std::size_t backlog(MemberId /*to*/) override { return 0; }
  bool has_lanes(MemberId /*to*/) override { return false; }

  member::Settings settings;                 ///< For the next start.
  std::optional<replica::Safeguard> waived;  ///< For the next start.
  std::uint64_t free_bytes = std::uint64_t{1} << 40;
  bool holds_log = false;
  bool holds_checkpoints = false;
  bool holds_jobs = false;

 private:
  friend class WireClient;
  struct Job {
    std::function<void()> run;
    std::function<void()> done;
  };

  FakeClock& clock_;
  std::mt19937_64 random_;
  MemoryDisk disk_;
  replica::DiskId disk_id_ = random_() | 1;
  std::vector<WireClient*> clients_;
  std::map<replica::Resource, std::deque<Job>> jobs_;
  Instant next_turn_ = Instant::max();
  std::optional<member::Member> member_;
};

}  // namespace rookery::test
