#pragma once

#include <deque>
#include <functional>

#include "simulation/timeline.hpp"
#include "support/memory_host.hpp"

namespace rookery::test {

class Ensemble;

/// A machine of the ensemble: a member, with a clock of its own and a disk that takes time.
class Node final : private FakeClock, public MemoryHost {
 public:
  Node(Ensemble& ensemble, member::Settings given);

  using MemoryHost::now;

  MemberId id() const { return settings.member; }
  const replica::Replica& replica() { return member().replica(); }
  bool is_awake() const { return is_running() && !is_paused_; }
  bool is_serving() { return is_awake() && member().is_serving(); }
  bool dials(MemberId peer) const { return is_running() && find_line(peers_, peer) != nullptr; }
  /// The last that its log has held, and its index.
  std::pair<LogIndex, replica::Membership> membership();

  void boot();
  /// Of the writes under way, the oldest few may have reached the disk. The peers learn of it after `unnoticed`.
  void kill(Duration unnoticed = {});
  void replace_disk();
  /// As SIGSTOP does. Its clock goes on.
  void pause();
  void resume();
  /// Nothing becomes durable for so long. With 0, a stall ends.
  void stall_disk(Duration time);
  /// The same for one of its two volumes.
  void stall_log(Duration time);
  void stall_checkpoints(Duration time);

  /// Calls into the member: now, or when it is resumed, unless it is killed first.
  void run(Timeline::Action call);
  void deliver(MemberId from, std::string_view message);

  Duration sync_time = std::chrono::milliseconds(1);
  Duration save_time = std::chrono::milliseconds(5);
  Duration load_time{};  ///< Of a snapshot, during which the member is silent.
  Millis wall_clock_error{};
  double clock_rate = 1;
  bool lies_about_syncs = false;
  bool keeps_disk_id = false;  ///< Even on a new disk.

  Now now() override;
  void request_turn() override;
  void write_log(LogWrite write) override;
  void save(Checkpoint checkpoint) override;
  replica::DiskId disk_id() override;
  void set_peers(const Roster& peers) override;
  Millis discovery_time() override { return Millis(200); }
  void send(MemberId to, std::string message) override;
  std::size_t backlog(MemberId to) override;

 private:
  void start_member();
  void stop_member();
  void schedule_turn(Instant time);
  void turn();
  void schedule_sync();
  /// Runs `finish` once the disk has had its time, unless the member has been replaced.
  void on_disk(const Instant& stalled_until, Duration time, const Timeline::Action& finish);

  Ensemble& ensemble_;
  Timeline& timeline_;
  Dice dice_;
  const replica::DiskId first_disk_id_ = MemoryHost::disk_id();
  Roster peers_;
  std::pair<LogIndex, replica::Membership> membership_;

  std::uint64_t life_ = 0;  ///< Counts the members that have run here.
  bool is_paused_ = false;
  std::deque<Timeline::Action> deferred_;  ///< What has come during the pause.
  Instant clock_read_;
  Instant turn_due_ = Instant::max();
  std::size_t restless_turns_ = 0;

  bool is_syncing_ = false;
  std::size_t unsynced_ = 0;  ///< Log writes for which no sync has begun.
  Instant log_stalled_until_;
  Instant checkpoints_stalled_until_;
};

}  // namespace rookery::test
