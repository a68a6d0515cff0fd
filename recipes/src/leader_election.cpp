#include "rookery/recipes/leader_election.hpp"

#include <vector>

#include "nodes.hpp"
#include "queue.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {
namespace {

/// Curator's LeaderLatch names its nodes in this way.
constexpr std::string_view candidate_kind = "latch-";

std::string first_candidate(const std::vector<std::string>& names) {
  std::string_view first;
  std::string_view lowest;
  for (const std::string& name : names) {
    const std::string_view number = number_of(name, candidate_kind);
    if (number.empty() || (!lowest.empty() && number >= lowest)) continue;
    first = name;
    lowest = number;
  }
  return std::string(first);
}

/// Sets `watch` to fire when a candidate joins an election that had none. Returns true if one may have joined already.
Co<bool> watch_vacancy(Job& job, const std::string& directory, const Watch& watch) {
  const auto children = co_await job.call(op::GetChildren(directory, watch));
  if (children.error != Error::no_node) co_return {children.error, !first_candidate(children.payload.names).empty()};
  const auto made = co_await job.call(op::Exists(directory, watch));
  co_return {made.error, made.payload.has_value()};
}

Co<Leader> find_leader(Job& job, const std::string& directory, Zxid after) {
  const Watch watch = job.client().make_watch();
  while (true) {
    // While there is a leader, only its node is watched, so other candidates can join and leave without waking this
    // call.
    const auto children = co_await read_latest(job, op::GetChildren(directory));
    if (!children && children.error != Error::no_node) co_return {children.error};
    if (const std::string first = first_candidate(children.payload.names); first.empty()) {
      const auto filled = co_await watch_vacancy(job, directory, watch);
      if (!filled) co_return {filled.error};
      if (filled.payload) continue;
    } else {
      const auto node = co_await job.call(op::Get(child_path(directory, first), watch));
      if (node.error == Error::no_node) continue;
      if (!node) co_return {node.error};
      if (node->stat.czxid > after) co_return {.payload = {node->data, node->stat.czxid}};
    }
    const auto woken = co_await job.wait_for(watch);
    if (!woken) co_return {woken.error};
  }
}

}  // namespace

LeaderElection::LeaderElection(Client client, std::string path, std::string id, std::optional<Acl> acl)
    : Lockable(std::move(client),
               {checked_path(std::move(path)), candidate_kind, candidate_kind, std::move(id), std::move(acl)}) {}

Start<Leader> LeaderElection::observing(Zxid after, Millis timeout) const {
  return make_start<Leader>(client_, timeout,
                            [queue = queue_, after](Job& job) { return find_leader(job, queue->directory, after); });
}

}  // namespace rookery::recipes
