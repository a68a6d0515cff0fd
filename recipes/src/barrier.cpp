#include "rookery/recipes/barrier.hpp"

#include "nodes.hpp"

namespace rookery::recipes {
namespace {

/// The barrier's node, as one call first saw it. A node that is created again has another czxid, and counts as a
/// different barrier. The czxid is kept when the call starts over in a new session.
class BarrierNode {
 public:
  explicit BarrierNode(std::string path) : path_(std::move(path)) {}

  Co<Done> wait(Job& job) {
    const Watch watch = job.client().make_watch();
    while (true) {
      const auto up = co_await is_up(job, watch);
      if (!up.payload) co_return {up.error};
      const auto woken = co_await job.wait_for(watch);
      if (!woken) co_return woken;
    }
  }

  /// Reads the node before each attempt to delete it, so that a retry after a lost reply does not lower a barrier that
  /// was raised since.
  Co<Done> lower(Job& job) {
    const WatchRef no_watch;
    while (true) {
      const auto up = co_await is_up(job, no_watch);
      if (!up.payload) co_return {up.error};
      const auto removed = co_await job.call(op::Remove(path_));
      if (removed.error == Error::no_node) co_return {};
      if (removed.error != Error::outcome_unknown) co_return removed;
    }
  }

 private:
  Co<bool> is_up(Job& job, WatchRef watch) {
    const auto node = co_await read_latest(job, op::Get(path_, watch));
    if (!node) co_return {node.error == Error::no_node ? Error::ok : node.error};
    if (!czxid_) czxid_ = node->stat.czxid;
    co_return {.payload = czxid_ == node->stat.czxid};
  }

  std::string path_;
  std::optional<Zxid> czxid_;
};

}  // namespace

Barrier::Barrier(Client client, std::string path, std::optional<Acl> acl)
    : client_(std::move(client)), path_(checked_path(std::move(path))), acl_(std::move(acl)) {}

Start<Done> Barrier::raising(Millis timeout) const {
  const op::Create create(path_, {}, CreateMode::persistent, acl_);
  return make_start<Done>(client_, timeout, [create](Job& job) { return ensure_node(job, create); });
}

Start<Done> Barrier::lowering(Millis timeout) const {
  return make_start<Done>(client_, timeout, [node = BarrierNode(path_)](Job& job) mutable { return node.lower(job); });
}

Start<Done> Barrier::waiting(Millis timeout) const {
  return make_start<Done>(client_, timeout, [node = BarrierNode(path_)](Job& job) mutable { return node.wait(job); });
}

}  // namespace rookery::recipes
