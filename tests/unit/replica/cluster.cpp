#include "unit/replica/cluster.hpp"

#include <algorithm>

namespace rookery::replica {

struct Cluster::Member final : Driver::Transport, BackgroundJobs {
  Member(Cluster& owner, DiskId disk_id) : cluster(owner), id(disk_id) {}

  Room room_to(DiskId to) override { return cluster.is_up(to) ? Room::for_entries : Room::none; }
  bool has_backlog(DiskId /*to*/) override { return cluster.has_backlog; }
  void send(DiskId to, pb::Raft& message, Payload last_payload) override {
    if (last_payload) message.mutable_entries()->rbegin()->set_payload(*last_payload);
    cluster.send({id, to, std::move(message)});
  }
  void send_snapshot(DiskId to) override { cluster.transfer(id, to); }
  void run_in_background(Resource /*resource*/, std::function<void()> job, std::function<void()> done) override {
    ++cluster.jobs_started;
    cluster.after(cluster.conditions.read,
                  [this, crashes_before = crashes, job = std::move(job), done = std::move(done)] {
                    if (crashes != crashes_before) return;
                    job();
                    if (done) cluster.act(id, [&](Driver&) { done(); });
                  });
  }

  Cluster& cluster;
  DiskId id;
  MemoryLogDisk disk;
  Position checkpoint;
  std::unique_ptr<Driver> driver;
  unsigned crashes = 0;
  bool is_syncing = false;
  bool is_stalled = false;
};

Cluster::Cluster(Safeguards safeguards, unsigned seed) : safeguards_(safeguards), random_(seed) {
  for (DiskId id = 1; id <= size; ++id) members_.push_back(std::make_unique<Member>(*this, id));
  for (DiskId id = 1; id <= size; ++id) restart(id);
}

Cluster::~Cluster() = default;

void Cluster::establish(const Membership& membership) {
  for (const RaftMember& raft_member : membership.members) {
    member(raft_member.disk)
        .disk.store({Vote{1, 0}, {}, 1, {make_entry(1, EntryKind::membership, membership.encode())}});
    restart(raft_member.disk);
  }
  elect(1);
  require_progress();
  run(10ms);
}

const Driver& Cluster::operator[](DiskId id) const { return *member(id).driver; }

bool Cluster::is_up(DiskId id) const { return member(id).driver != nullptr; }

DiskId Cluster::leader() const {
  const Driver* best = nullptr;
  for (const auto& each : members_) {
    const Driver* driver = each->driver.get();
    if (driver != nullptr && driver->is_leader() && (best == nullptr || driver->term() > best->term())) best = driver;
  }
  return best == nullptr ? 0 : best->self();
}

// Time.

/// Runs the next event or timer. False if there is none until `end`.
bool Cluster::step(Instant end) {
  Instant next = events_.empty() ? Instant::max() : events_.begin()->first;
  DiskId ticking = 0;
  for (const auto& each : members_) {
    if (!each->driver || each->driver->next_tick() >= next) continue;
    next = each->driver->next_tick();
    ticking = each->id;
  }
  now_ = std::clamp(next, now_, end);
  if (next > end) return false;
  if (ticking == 0) {
    events_.extract(events_.begin()).mapped()();
  } else {
    act(ticking, [this](Driver& driver) { driver.tick(now_); });
    require((*this)[ticking].next_tick() > now_, "a timer stays in the past");
  }
  return true;
}

void Cluster::run(Micros time) {
  for (const Instant end = now_ + time; step(end);) {
  }
}

Micros Cluster::run_until(const std::function<bool()>& is_done, const char* otherwise, Micros limit) {
  const Instant start = now_;
  while (!is_done()) require(step(start + limit), otherwise);
  return std::chrono::duration_cast<Micros>(now_ - start);
}

// The checks.

void Cluster::act(DiskId id, const std::function<void(Driver&)>& action) {
  if (!is_up(id)) return;
  Driver& driver = *member(id).driver;
  action(driver);
  if (driver.is_leader()) check_leader(driver);
  // The founding entry counts as committed from the start.
  if (driver.committed() > std::max<LogIndex>(committed_.size(), 1)) check_majority(driver);
  apply(driver);
  start_sync(id);
}

void Cluster::check_leader(const Driver& driver) {
  const auto [leader, is_new] = leaders_.emplace(driver.term(), driver.self());
  require(leader->second == driver.self(), "two leaders in one term");
  if (!is_new) return;
  for (LogIndex index = driver.log().checkpoint().index + 1; index <= committed_.size(); ++index) {
    const Committed& known = committed_[index - 1];
    require(known.committed_in > driver.term() || driver.log().matches(index, known.entry.term),
            "a committed entry has vanished");
  }
}

void Cluster::check_majority(const Driver& driver) const {
  const LogIndex index = driver.committed();
  const auto has_it = [&](const RaftMember& raft_member) {
    const test::MemoryDisk& disk = member(raft_member.disk).disk.memory;
    return raft_member.is_voter && index <= disk.last_index() &&
           disk.read_entry(index).term == driver.log().term_at(index);
  };
  const Membership& membership = driver.log().membership();
  require(static_cast<std::size_t>(std::ranges::count_if(membership.members, has_it)) >= membership.majority(),
          "a commit without a durable majority");
}

void Cluster::apply(Driver& driver) {
  while (driver.has_entries_to_apply()) {
    const LogIndex index = driver.applied().index + 1;
    const LogEntry entry = driver.log().read(index);
    if (index > committed_.size()) committed_.push_back({entry, driver.term()});
    const LogEntry& known = committed_.at(index - 1).entry;
    require(entry.term == known.term && entry.kind == known.kind && *entry.payload == *known.payload,
            "committed entries differ");
    require(driver.take_committed(now_).has_value() == (entry.kind == EntryKind::command),
            "the state machine gets the wrong entries");
  }
}

void Cluster::require_progress() {
  const std::size_t before = committed_.size();
  const auto has_applied = [&](const RaftMember& raft_member) {
    return !is_up(raft_member.disk) || (*this)[raft_member.disk].applied().index > before;
  };
  Term submitted_in = 0;
  run_until(
      [&] {
        const DiskId id = leader();
        if (id == 0) return false;
        const Driver& driver = (*this)[id];
        if (driver.can_submit() && submitted_in != driver.term()) {
          submitted_in = driver.term();
          submit(id);
        }
        return std::ranges::all_of(driver.log().membership().members, has_applied);
      },
      "no progress");
}

// What a member is asked to do.

void Cluster::elect(DiskId id) {
  only_candidate_ = id;
  run_until([&] { return leader() == id; }, "not elected");
  only_candidate_ = 0;
}

LogIndex Cluster::submit(DiskId id, std::size_t padding) {
  const auto payload = std::make_shared<const std::string>(std::to_string(++submitted_) + std::string(padding, ' '));
  act(id, [&](Driver& driver) { driver.submit(payload, now_); });
  return (*this)[id].log().last();
}

LogIndex Cluster::commit(DiskId id) {
  const LogIndex index = submit(id);
  run_until([&] { return (*this)[id].applied().index >= index; }, "not committed");
  return index;
}

bool Cluster::change_membership(DiskId id, const Membership& next) {
  bool is_taken = false;
  act(id, [&](Driver& driver) { is_taken = driver.change_membership(next, now_); });
  return is_taken;
}

void Cluster::transfer_leadership(DiskId id, DiskId transferee) {
  act(id, [&](Driver& driver) { driver.transfer_leadership(transferee, now_); });
}

void Cluster::compact(DiskId id, LogIndex trailing) {
  act(id, [&](Driver& driver) {
    const Position applied = driver.applied();
    if (applied.index == 0 || applied.index > driver.log().durable()) return;
    member(id).checkpoint = applied;
    driver.compact(applied, applied.index + 1 - std::min(trailing, applied.index), now_);
  });
}

// The network.

void Cluster::send(const Packet& packet) {
  if (watches) watches(packet);
  const bool is_rival =
      only_candidate_ != 0 && packet.from != only_candidate_ && packet.message.type() == RAFT_REQUEST_VOTE;
  if (is_rival || cuts_.contains({packet.from, packet.to}) || (drops && drops(packet)) || chance(conditions.loss))
    return;
  const auto arrive = [this, packet] { deliver(packet); };
  after(conditions.network + up_to(conditions.jitter), arrive);
  if (chance(conditions.duplicates)) after(up_to(3s), arrive);
}

void Cluster::deliver(Packet packet) {
  act(packet.to, [&](Driver& driver) { driver.receive(packet.from, packet.message, now_); });
}

/// Has the effect of SnapshotTransfers, without sending chunks.
void Cluster::transfer(DiskId from, DiskId to) {
  if (!transfers_.emplace(from, to).second) return;
  after(conditions.transfer, [this, from, to, checkpoint = member(from).checkpoint] {
    transfers_.erase({from, to});
    if (!is_up(to) || cuts_.contains({from, to})) return;
    const Driver& driver = (*this)[to];
    if (checkpoint.index <= driver.committed() || driver.log().matches(checkpoint.index, checkpoint.term)) return;
    member(to).checkpoint = checkpoint;
    member(to).checkpoint.replaces_log = true;
    ++snapshots_installed_;
    restart(to);
  });
}

void Cluster::close_link(DiskId id, DiskId peer) {
  act(id, [&](Driver& driver) { driver.on_link_closed(peer, now_); });
}

void Cluster::isolate(DiskId id) {
  for (DiskId other = 1; other <= size; ++other) {
    cut(id, other);
    cut(other, id);
  }
}

void Cluster::heal() {
  cuts_.clear();
  drops = nullptr;
}

// The disks.

void Cluster::start_sync(DiskId id) {
  Member& owner = member(id);
  const std::size_t writes = owner.disk.memory.unfinished_log_writes();
  if (writes == 0 || owner.is_syncing) return;
  owner.is_syncing = true;
  after(conditions.disk + up_to(conditions.disk_jitter), [this, &owner, crashes = owner.crashes, writes] {
    if (owner.crashes != crashes || owner.is_stalled) return;
    owner.is_syncing = false;
    sync(owner.id, writes);
  });
}

void Cluster::stall_disk(DiskId id) { member(id).is_stalled = true; }

void Cluster::sync(DiskId id, std::size_t writes) {
  member(id).disk.memory.finish_log_writes(writes);
  act(id, [&](Driver& driver) { driver.on_log_written(writes, now_); });
}

void Cluster::crash(DiskId id) {
  Member& victim = member(id);
  victim.driver.reset();
  victim.disk.memory.crash();
  victim.is_syncing = victim.is_stalled = false;
  ++victim.crashes;
}

void Cluster::restart(DiskId id) {
  crash(id);
  Member& reborn = member(id);
  StoredLog log = reborn.disk.memory.load_log(reborn.checkpoint.index);
  const Driver::Options options{id, static_cast<unsigned>(random_()), safeguards_};
  reborn.driver =
      std::make_unique<Driver>(options, std::move(log), reborn.checkpoint, reborn.disk, reborn, reborn, now_);
  act(id, [](Driver&) {});
}

}  // namespace rookery::replica
