#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "member/state/machine.hpp"
#include "member/watch/history.hpp"
#include "member/watch/walk.hpp"
#include "member/watch/watcher.hpp"

namespace rookery::watch {

struct StreamRequest {
  std::uint64_t id = 0;
  std::string path;
  Scope scope = Scope::node;
  Delivery delivery = Delivery::every;
  std::optional<Zxid> after;
  bool contents = false;
  bool with_data = false;
  Millis window{};
  Millis progress{};
  std::uint32_t max_changes_per_second = 0;
  std::uint64_t credit = 0;
};

/// One reader's cursor into the history, and the rules for when and what it sends. However far behind the reader
/// is, this is all that it costs.
class Stream {
 public:
  enum class State {
    ready,      ///< Has more to do at once.
    caught_up,  ///< Has nothing to read until `wake`.
    held,       ///< By its window, its rate or its credit.
    ended,      ///< The history has left it behind, and it has said so.
  };

  /// `request.after` must lie between the history's floor and the last zxid.
  Stream(StreamRequest request, Watcher& watcher, const state::Machine& machine, History& history, Instant now);

  /// Adds at most one batch to the watcher's output, and adds to `work` how many records' worth of time that took.
  State run(Instant now, std::size_t& work);
  /// When to run it again if nothing else happens.
  std::optional<Instant> due() const;

  /// For a stream that has caught up: the change about to be appended to the history may concern it.
  void wake(Zxid zxid);
  void grant(std::uint64_t credit);

  const StreamRequest& request() const { return request_; }
  Watcher& watcher() const { return watcher_; }
  Zxid position() const { return position_; }
  bool is_caught_up() const { return !cursor_; }

 private:
  class Selection;

  Instant held_until() const;
  void send_changes(Instant now, std::size_t& work);
  bool select(Scan& scan, Selection& selection, std::size_t most_changes);
  std::optional<ChangeType> view_of(const Record& record) const;
  bool write_contents(std::size_t start, std::size_t& changes, std::size_t most_changes, std::size_t& work);
  std::size_t begin_batch();
  void end_batch(std::size_t start, wire::BatchKind kind, Instant now, Error error = Error::ok);

  StreamRequest request_;
  Watcher& watcher_;
  const state::Machine& machine_;
  History& history_;
  std::vector<Summary::Key> interests_;

  std::optional<Cursor> cursor_;  ///< None once caught up: it then moves with the head for free.
  Zxid position_;                 ///< Everything up to here has been sent.
  Zxid last_selected_{};
  bool is_mid_transaction_ = false;
  bool is_resuming_;              ///< It started in the past, and has not yet told the reader that it has caught up.
  std::optional<Walk> contents_;  ///< Until they have all been sent.

  std::int64_t credit_ = 0;
  Instant last_sent_;
  Instant window_ends_;
  Instant rate_paid_until_;
};

}  // namespace rookery::watch
