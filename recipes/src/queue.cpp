#include "queue.hpp"

#include <algorithm>
#include <vector>

#include "lock_impl.hpp"
#include "nodes.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {
namespace {

constexpr std::size_t number_digits = 10;
constexpr std::string_view digits = "0123456789";

/// ZooKeeper's sequence counter stops at this value. It gives every later node this number, or a negative one if
/// creates overlap.
constexpr std::string_view last_on_zookeeper = "2147483647";

bool has_negative_number(std::string_view name, std::string_view blocker_marker) {
  const std::size_t sign = name.find_last_not_of(digits);
  return sign != std::string_view::npos && name[sign] == '-' && name.size() - sign >= number_digits &&
         name.substr(0, sign).ends_with(blocker_marker);
}

/// Returns the name of the nearest earlier node that blocks `own`, or an empty name if there is none.
Outcome<std::string> predecessor_among(const std::vector<std::string>& names, const ProtectedNode& own,
                                       std::string_view blocker_marker) {
  if (std::ranges::find(names, own.name()) == names.end()) return {Error::no_node};
  std::string_view nearest;
  std::string_view highest;
  for (const std::string& name : names) {
    // Curator sorts a node with a negative number first, and would grant it the lock even while someone else holds it.
    if (has_negative_number(name, blocker_marker)) return {Error::sequence_exhausted};
    if (const std::string_view number = number_of(name, blocker_marker); number > highest && number < own.suffix()) {
      nearest = name;
      highest = number;
    }
  }
  return {.payload = std::string(nearest)};
}

/// Does what op::WatchPredecessor does. On a server without that extension, it lists the directory instead.
Co<std::string> watch_predecessor(Job& job, const Queue& queue, const ProtectedNode& own, const Watch& watch) {
  const op::WatchPredecessor in_one_step(own.path(), std::string(queue.blocker_marker), watch);
  Outcome<std::string> ahead = co_await job.call(in_one_step);
  if (ahead.error != Error::unsupported) co_return std::move(ahead);
  while (true) {
    const auto children = co_await job.call(op::GetChildren(queue.directory));
    if (!children) co_return {children.error};
    ahead = predecessor_among(children->names, own, queue.blocker_marker);
    if (ahead.payload.empty()) co_return std::move(ahead);
    // This uses Get because Exists would leave a watch behind on a node that has just been deleted.
    const auto watched = co_await job.call(op::Get(child_path(queue.directory, ahead.payload), watch));
    if (watched.error != Error::no_node) co_return {watched.error, std::move(ahead.payload)};
  }
}

Outcome<Lock> grant(ProtectedNode own, Zxid czxid) {
  return {.payload = Lock(std::make_shared<LockImpl>(std::move(own), czxid))};
}

Co<Done> wait_until_first(Job& job, const Queue& queue, const ProtectedNode& own) {
  const Watch watch = job.client().make_watch();
  // A predecessor's deletion does not mean that the lock is free, because it may have given up waiting. So look again.
  while (true) {
    const auto ahead = co_await watch_predecessor(job, queue, own, watch);
    if (!ahead || ahead->empty()) co_return {ahead.error};
    const auto woken = co_await job.wait_for(watch);
    if (!woken) co_return woken;
  }
}

}  // namespace

std::string_view number_of(std::string_view name, std::string_view blocker_marker) {
  if (name.size() < number_digits || name.find(blocker_marker) == std::string_view::npos) return {};
  const std::string_view suffix = name.substr(name.size() - number_digits);
  return suffix.find_first_not_of(digits) == std::string_view::npos ? suffix : std::string_view();
}

Co<Lock> acquire_lock(Job& job, const Queue& queue) {
  // A node with ZooKeeper's last number may share it with others, so it is given up and a second node is created.
  // Rookery counts on past that number, so there the second node is usable. On ZooKeeper the call fails.
  for (int draws = 0; draws < 2; ++draws) {
    ProtectedNode own(job, queue.directory, queue.kind);
    const auto czxid = co_await own.create(job, queue.data, queue.acl);
    if (!czxid) co_return {czxid.error};
    if (own.suffix() == last_on_zookeeper || own.suffix().starts_with('-')) continue;

    const auto first = co_await wait_until_first(job, queue, own);
    if (!first) co_return {first.error};
    co_return grant(std::move(own), czxid.payload);
  }
  co_return {Error::sequence_exhausted};
}

Co<Lock> acquire_lease(Job& job, const Queue& queue) {
  const auto turn = co_await acquire_lock(job, queue);
  if (!turn) co_return {turn.error};
  ProtectedNode own(job, queue.lease_directory, "lease-");
  const auto czxid = co_await own.create(job, queue.data, queue.acl);
  if (!czxid) co_return {czxid.error};

  const Watch watch = job.client().make_watch();
  while (true) {
    const auto taken = co_await job.call(op::GetChildren(queue.lease_directory, watch));
    if (!taken) co_return {taken.error};
    if (std::ranges::find(taken->names, own.name()) == taken->names.end()) co_return {Error::no_node};
    if (taken->names.size() <= queue.leases) co_return grant(std::move(own), czxid.payload);
    const auto woken = co_await job.wait_for(watch);
    if (!woken) co_return {woken.error};
  }
}

}  // namespace rookery::recipes
