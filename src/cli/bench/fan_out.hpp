#pragma once

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "cli/bench/group.hpp"
#include "cli/bench/load.hpp"

namespace rookery::bench {

/// A load with one writer and many watchers. The writer sets the nodes in turn, and stays at most `depth` writes ahead
/// of the slowest watcher. Otherwise a server might drop a slow watcher, or the run would only measure the size of the
/// server's queues.
class FanOut : public Load {
 public:
  void start() override { advance(); }
  void advance() override {
    slowest_ = std::ranges::min(finished_);
    pool_.refill_and_flush(writer_, *this);
  }
  bool is_drained() const override { return pool_.is_idle() && std::ranges::min(finished_) == written_; }

 protected:
  struct Write {
    SteadyTime sent;
    std::string path;
    std::string event;  ///< The encoded event that a ZooKeeper watch must deliver for this write.
  };

  /// `watch` sends each watcher's first requests, of which there may be at most `watcher_depth`.
  FanOut(const Plan& plan, Pool& pool, Subtree& subtree, int watcher_depth,
         const std::function<void(Connection&)>& watch)
      : subtree_(subtree),
        depth_(plan.depth),
        pool_(pool),
        writer_(*Group(pool, 1, plan.depth, send_sync).members().front()),
        watchers_(pool, plan.watchers, watcher_depth, watch),
        notified_(plan.watchers),
        finished_(plan.watchers),
        writes_(std::bit_ceil(depth_)) {}

  bool is_watcher(const Connection& connection) const { return watchers_.has(connection); }
  std::size_t index_of(const Connection& watcher) const { return watchers_.index_of(watcher); }
  const Write& write_numbered(std::uint64_t number) const { return writes_[number & (writes_.size() - 1)]; }

  /// Checks that `received` equals `part` of the next write that this watcher expects, and returns that write's number.
  /// Otherwise it notes a fault and returns nothing.
  std::optional<std::uint64_t> match_write(const Connection& watcher, std::string Write::* part,
                                           std::string_view received) {
    if (is_watcher(watcher)) [[likely]] {
      std::uint64_t& notified = notified_[index_of(watcher)];
      if (notified < written_ && write_numbered(notified).*part == received) return notified++;
    }
    note_fault(watcher, "sent a client an event that is not the next one");
    return std::nullopt;
  }

  /// Records the latency of the oldest write that this watcher has not finished.
  void finish_write(const Connection& watcher) {
    latencies.add(watcher.now() - write_numbered(finished_[index_of(watcher)]++).sent);
  }

  Subtree& subtree_;

 private:
  void refill(Connection& connection) override {
    if (is_stopped() || &connection != &writer_) return;
    for (; written_ - slowest_ < depth_ && writer_.has_room(); ++written_) {
      Write& write = writes_[written_ & (writes_.size() - 1)];
      write.sent = writer_.now();
      write.path = subtree_.data.path(static_cast<std::uint32_t>(written_ % subtree_.data.size));
      const wire::WatchEvent event{.type = EventType::data_changed, .path = write.path};
      write.event.resize(wire::encoded_size(event));
      wire::fill(write.event.data(), event);
      writer_.send(wire::OpCode::set_data, 0,
                   wire::SetDataRequest{write.path, subtree_.value(static_cast<std::uint32_t>(written_))});
    }
  }

  std::size_t depth_;
  Pool& pool_;
  Connection& writer_;
  Group watchers_;
  std::vector<std::uint64_t> notified_;  ///< For each watcher, how many writes it has been notified of.
  std::vector<std::uint64_t> finished_;  ///< For each watcher, how many writes it has finished.
  std::vector<Write> writes_;            ///< A ring of the writes that some watcher has not finished.
  std::uint64_t written_ = 0;
  std::uint64_t slowest_ = 0;
};

}  // namespace rookery::bench
