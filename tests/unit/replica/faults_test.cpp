// Seeded faults, under the cluster's checks. ROOKERY_DRIVER_SEEDS=N runs N seeds.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "unit/replica/cluster.hpp"

namespace rookery::replica {
namespace {

DiskId anyone(Cluster& cluster) { return cluster.pick(1, Cluster::size); }

/// Adds, promotes, demotes or removes one member.
void change_someone(Cluster& cluster, DiskId leader) {
  const DiskId id = anyone(cluster);
  Membership next = cluster[leader].log().membership();
  const auto raft_member = std::ranges::find(next.members, id, &RaftMember::disk);
  if (raft_member == next.members.end()) {
    next.members.push_back({id, id, false});
  } else if (cluster.chance(0.2)) {
    next.members.erase(raft_member);
  } else if (raft_member->is_voter || cluster[leader].match_index(id) >= cluster[leader].applied().membership_index) {
    raft_member->is_voter = !raft_member->is_voter;
  }
  if (next.voters() > 0) cluster.change_membership(leader, next);
}

/// Gives work to every member that believes that it leads, and restarts or compacts members at random.
void work(Cluster& cluster) {
  for (DiskId id = 1; id <= Cluster::size; ++id) {
    if (!cluster.is_up(id)) {
      if (cluster.chance(0.15)) cluster.restart(id);
      continue;
    }
    if (cluster.chance(0.05)) cluster.compact(id, cluster.pick(0, 10));
    for (auto entries = cluster.pick(0, 2); entries > 0 && cluster[id].can_submit(); --entries) cluster.submit(id);
    if (cluster[id].can_change_membership() && cluster.chance(0.3)) change_someone(cluster, id);
    if (cluster.chance(0.03)) cluster.transfer_leadership(id, anyone(cluster));
  }
}

void inject_fault(Cluster& cluster) {
  const DiskId victim = cluster.leader() != 0 && cluster.chance(0.5) ? cluster.leader() : anyone(cluster);
  const DiskId other = anyone(cluster);
  switch (cluster.pick(0, 6)) {
    case 0:
      return cluster.restart(victim);
    case 1:
      cluster.crash(victim);
      for (DiskId id = 1; id <= Cluster::size; ++id) cluster.close_link(id, victim);
      return;
    case 2:
      return cluster.isolate(victim);
    case 3:
      cluster.cut(victim, other);
      return cluster.close_link(other, victim);
    default:
      return cluster.heal();
  }
}

void run_faults(Cluster& cluster, DiskId founders) {
  cluster.conditions = {.jitter = cluster.chance(0.5) ? 0ms : 30ms,
                        .disk_jitter = cluster.chance(0.5) ? 5ms : 200ms,
                        .loss = cluster.chance(0.5) ? 0 : 0.1,
                        .duplicates = cluster.chance(0.5) ? 0 : 0.05};
  cluster.act(1, [&](Driver& driver) { driver.found(make_membership(founders), cluster.now()); });
  cluster.run_until([&] { return cluster.queued_writes(1) == 0; }, "not founded");
  for (int round = 0; round < 200; ++round) {
    cluster.run(Millis(cluster.pick(1, 150)));
    work(cluster);
    if (cluster.chance(0.15)) inject_fault(cluster);
  }

  cluster.conditions = {};
  cluster.heal();
  for (DiskId id = 1; id <= Cluster::size; ++id) {
    if (!cluster.is_up(id)) cluster.restart(id);
  }
  cluster.require_progress();
  cluster.run_until([&] { return cluster.leader() != 0 && cluster[cluster.leader()].can_change_membership(); },
                    "the membership is frozen");
  cluster.change_membership(cluster.leader(), cluster[cluster.leader()].log().membership());
  cluster.require_progress();
}

TEST(DriverFaults, KeepRaftsPromises) {
  const char* asked = std::getenv("ROOKERY_DRIVER_SEEDS");
  const auto seeds = static_cast<unsigned>(std::stoul(asked != nullptr ? asked : "14"));
  std::size_t snapshots = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Cluster cluster({}, seed);
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(run_faults(cluster, 1 + seed % Cluster::size));
    snapshots += cluster.snapshots_installed();
  }
  EXPECT_GT(snapshots, 0U);
}

}  // namespace
}  // namespace rookery::replica
