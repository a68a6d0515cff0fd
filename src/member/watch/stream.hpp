#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "member/state/machine.hpp"
#include "member/watch/history.hpp"
#include "member/watch/tree_walk.hpp"
#include "member/watch/watcher.hpp"

namespace rookery::watch {

/// The options of a stream, as docs/protocol.md describes them.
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

/// One reader's cursor into the history, with the rules for what to send to that reader and when. A stream queues no
/// changes, so it takes the same memory however far its reader falls behind.
class Stream {
 public:
  enum class State {
    ready,      ///< The stream can send more at once.
    caught_up,  ///< The stream has nothing to read until `wake` is called.
    held,       ///< The stream waits for its window to end, for its rate limit, or for credit.
    loading,    ///< The stream waits for a block of the history to be read from the disk.
    ended,      ///< Changes that the stream needs have been trimmed, and it has sent `compacted`.
  };

  /// `request.after` must lie between the history's floor and the last zxid.
  Stream(StreamRequest request, Watcher& watcher, const state::Machine& machine, History& history, Instant now);

  /// Adds at most one batch of changes and one progress mark to the watcher's output. Adds the work that this took to
  /// `work`, in the units of WorkMeter.
  State run(Instant now, std::size_t& work);
  /// When `run` must next be called if nothing else happens. Empty while the stream waits for credit.
  std::optional<Instant> due() const;

  /// Tells a stream that has caught up that the next change in its scope lies at `cursor`, and has this zxid.
  void wake(Cursor cursor, Zxid zxid);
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
  std::optional<ChangeType> visible_type(const Record& record) const;
  bool write_contents(std::size_t start, std::size_t& changes, std::size_t most_changes, std::size_t& work);
  std::size_t begin_batch();
  void end_batch(std::size_t start, wire::BatchKind kind, Instant now, Error error = Error::ok);

  StreamRequest request_;
  Watcher& watcher_;
  const state::Machine& machine_;
  History& history_;
  std::vector<PathFilter::Key> filter_keys_;

  std::optional<Cursor> cursor_;  ///< Empty while the stream is caught up. `wake` sets it to the head.
  Zxid position_;                 ///< All changes up to this zxid have been sent.
  Zxid last_selected_{};
  bool is_mid_transaction_ = false;
  bool awaits_disk_ = false;
  bool is_resuming_;                  ///< The stream began at an earlier zxid, and has not yet reported catching up.
  std::optional<TreeWalk> contents_;  ///< Set until all the initial contents have been sent.

  std::int64_t credit_ = 0;  ///< In bytes. A batch may overdraw it.
  Instant last_sent_;
  Instant window_ends_;
  Instant rate_limited_until_;  ///< The rate limit allows the next batch at this time.
};

}  // namespace rookery::watch
