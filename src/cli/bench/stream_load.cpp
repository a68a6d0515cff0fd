#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/bench/fan_out.hpp"
#include "wire/extension.pb.h"
#include "wire/stream.hpp"

namespace rookery::bench {
namespace {

using wire::OpCode;

constexpr std::uint64_t slow_credit_bytes = 64 << 10;
constexpr std::uint64_t fast_credit_bytes = 1 << 20;
constexpr Millis reading_interval{50};
/// Progress marks would count as answers, so a run in which a change is missing would never time out.
constexpr Millis no_progress_marks = std::chrono::hours(24);

void open_stream(Connection& watcher, std::string_view parent, Millis window, std::uint64_t credit) {
  wire::pb::OpenStream open;
  open.set_path(std::string(parent));
  open.set_scope(static_cast<std::int32_t>(Scope::children));
  open.set_delivery(static_cast<std::int32_t>(window > Millis::zero() ? Delivery::latest : Delivery::every));
  open.set_window_ms(static_cast<std::uint32_t>(window.count()));
  open.set_progress_ms(no_progress_marks.count());
  open.set_credit(credit);
  send_sync(watcher);
  watcher.send(OpCode::open_stream, 0, wire::Raw{open.SerializeAsString()});
}

void grant_credit(Connection& watcher, std::uint64_t bytes) {
  wire::pb::GrantCredit grant;
  grant.set_credit(bytes);
  watcher.send(OpCode::grant_credit, 0, wire::Raw{grant.SerializeAsString()});
}

std::size_t credit_used_by(std::string_view batch) {
  return wire::length_bytes + wire::encoded_size(wire::ReplyHeader{}) + batch.size();
}

/// Each watcher has a stream with `every` delivery, and reads it at full speed.
class StreamEventLoad final : public FanOut {
 public:
  StreamEventLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : FanOut(plan, pool, subtree, 8,
               [&](Connection& watcher) { open_stream(watcher, subtree.data.parent(), {}, fast_credit_bytes); }),
        used_(plan.watchers) {}

 private:
  void on_batch(Connection& connection, Error error, std::string_view body) override {
    if (!is_watcher(connection)) return note_fault(connection, "sent changes to a client without a stream");
    if (error != Error::ok) return note_fault(connection, fmt::format("ended a stream with {}", name_of(error)));
    wire::Reader changes(body);
    changes.read<wire::BatchHeader>();
    while (!changes.rest().empty()) {
      const auto write = match_write(connection, &Write::path, changes.read<wire::Change>().path);
      if (!write) break;
      finish_write(connection);
    }
    std::size_t& used = used_[index_of(connection)];
    used += credit_used_by(body);
    if (used >= fast_credit_bytes / 2 && connection.has_room()) grant_credit(connection, std::exchange(used, 0));
  }

  std::vector<std::size_t> used_;  ///< For each watcher, the credit that it has used and not yet granted again.
};

/// The writer sets the nodes in turn on a schedule, however far behind the watchers are. Each watcher consumes changes
/// at a fixed rate, and grants credit only for those that it has consumed.
class StreamLoad final : public Load {
 public:
  StreamLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : pace_(plan.pace),
        updates_(updates_in(plan.duration)),
        first_final_(updates_ - std::min<std::size_t>(updates_, subtree.data.size)),
        pool_(pool),
        subtree_(subtree),
        writer_(*Group(pool, 1, plan.depth, send_sync).members().front()),
        watchers_(pool, plan.watchers, 2,
                  [&](Connection& watcher) {
                    open_stream(watcher, subtree.data.parent(), plan.pace.window, slow_credit_bytes);
                  }),
        readers_(plan.watchers) {}

  void start() override {
    writer_.read_clock();
    started_ = last_reading_ = writer_.now();
  }

  void advance() override {
    pool_.refill_and_flush(writer_, *this);
    const Seconds passed = writer_.now() - last_reading_;
    if (passed < reading_interval) return;
    last_reading_ = writer_.now();
    for (Connection* watcher : watchers_.members()) {
      take(*watcher, static_cast<std::size_t>(passed.count() * pace_.reads_per_second));
    }
  }

  bool is_drained() const override { return finals_received_ == (updates_ - first_final_) * readers_.size(); }

 private:
  struct Reader {
    std::size_t next_update = 0;
    std::size_t untaken = 0;
    std::size_t untaken_bytes = 0;
  };

  std::size_t updates_in(Seconds time) const {
    return static_cast<std::size_t>(std::ceil(time.count() * pace_.updates_per_second));
  }

  std::string_view path_of(std::size_t update) {
    return subtree_.data.path(static_cast<std::uint32_t>(update % subtree_.data.size));
  }

  void refill(Connection& connection) override {
    if (&connection != &writer_) return;
    while (sent_.size() < std::min(updates_, updates_in(writer_.now() - started_)) && writer_.has_room()) {
      const std::string_view value = subtree_.value(static_cast<std::uint32_t>(sent_.size()));
      writer_.send(OpCode::set_data, 0, wire::SetDataRequest{path_of(sent_.size()), value});
      sent_.push_back(writer_.now());
    }
  }

  void take(Connection& watcher, std::size_t most) {
    Reader& reader = readers_[watchers_.index_of(watcher)];
    if (reader.untaken == 0 || !watcher.has_room()) return;
    const std::size_t taken = std::min(most, reader.untaken);
    const std::size_t bytes = reader.untaken_bytes * taken / reader.untaken;
    reader.untaken -= taken;
    reader.untaken_bytes -= bytes;
    grant_credit(watcher, bytes);
    pool_.refill_and_flush(watcher, *this);
  }

  void on_batch(Connection& connection, Error error, std::string_view body) override {
    if (!watchers_.has(connection)) return note_fault(connection, "sent changes to a client without a stream");
    if (error != Error::ok) return note_fault(connection, fmt::format("ended a stream with {}", name_of(error)));
    Reader& reader = readers_[watchers_.index_of(connection)];
    reader.untaken_bytes += credit_used_by(body);
    wire::Reader changes(body);
    changes.read<wire::BatchHeader>();
    while (!changes.rest().empty()) {
      const std::size_t update = update_of(changes.read<wire::Change>(), reader.next_update);
      // A stream with a merge window may skip any update except the last one of each node.
      const bool may_skip = pace_.window > Millis::zero() && update > reader.next_update && update <= first_final_;
      if (update >= sent_.size() || (update != reader.next_update && !may_skip)) [[unlikely]] {
        return note_fault(connection, "sent a watcher a change that is not the next one");
      }
      reader.next_update = update + 1;
      ++reader.untaken;
      finals_received_ += update >= first_final_ ? 1 : 0;
      latencies.add(connection.now() - sent_[update]);
    }
  }

  /// Returns the number of the update that made `change`, or `updates_` if none matches. The node's version tells in
  /// which pass over the nodes the update was sent, and the path tells where in that pass.
  std::size_t update_of(const wire::Change& change, std::size_t earliest) {
    const std::size_t nodes = subtree_.data.size;
    const std::size_t round_end = static_cast<std::uint32_t>(change.stat.version) * nodes;
    if (round_end == 0) return updates_;
    for (std::size_t update = std::max(earliest, round_end - nodes); update < round_end; ++update) {
      if (path_of(update) == change.path) return update;
    }
    return updates_;
  }

  Pace pace_;
  std::size_t updates_;
  std::size_t first_final_;  ///< From this update on, each is the last of its node.
  Pool& pool_;
  Subtree& subtree_;
  Connection& writer_;
  Group watchers_;
  std::vector<Reader> readers_;
  std::vector<SteadyTime> sent_;
  std::size_t finals_received_ = 0;
  SteadyTime started_;
  SteadyTime last_reading_;
};

}  // namespace

std::unique_ptr<Load> Load::open_streams(const Plan& plan, Pool& pool, Subtree& subtree) {
  if (plan.mix == Mix::stream_events) return std::make_unique<StreamEventLoad>(plan, pool, subtree);
  return std::make_unique<StreamLoad>(plan, pool, subtree);
}

}  // namespace rookery::bench
