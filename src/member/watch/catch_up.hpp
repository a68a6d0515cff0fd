#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/watch/history.hpp"
#include "member/watch/last_changes.hpp"
#include "member/watch/table.hpp"
#include "member/watch/watched_paths.hpp"

namespace rookery::watch {

/// Serves one setWatches request. It sends the events that the client's watches have missed, a slice at a time, and
/// then sets the watches. If there are too many watches to set in one slice, those that are not set yet go on catching
/// up between the slices.
///
/// One-shot watches fire if the tree shows a change, as in ZooKeeper. Beyond that, persistent and recursive watches get
/// the last change of each path, and an exists watch fires for a node that was created and deleted again. There are
/// three ways to find those changes:
///
/// - LastChanges looks them up by path. This is the usual way, and its work does not grow with the history.
/// - A Scan reads the history in order. It takes over once the lookups have taken as long as the scan will, as happens
///   when a large subtree has had only a few changes, or when most of the history has to be sent anyway.
/// - Changes that are older than the history are inferred from the zxids in the tree.
class CatchUp {
 public:
  enum class Progress {
    unfinished,
    awaits_disk,  ///< Nothing more can be done until a background job has completed.
    finished,
    no_room_for_watches,
  };

  /// Shared by all the catch-ups of a member. A lookup needs a permit to keep many changes from one slice to the next,
  /// so that thousands of returning clients do not use up the memory together.
  struct Permits {
    static constexpr std::size_t total = 32;

    std::size_t left = total;
    std::size_t stalled = 0;  ///< The permits whose holders wait for the disk.
  };

  /// Returns null if `body` cannot be parsed as a request of type `op`.
  static std::unique_ptr<CatchUp> make(wire::OpCode op, std::string_view body, Watcher& watcher,
                                       const state::Tree& tree, History& history, Permits& permits);

  CatchUp(std::string_view body, Watcher& watcher, const state::Tree& tree, History& history, Permits& permits)
      : body_(body), watcher_(watcher), tree_(tree), history_(history), permits_(permits) {}

  /// Whether the client must read some of its pending output before `run` is called again.
  bool waits_for_socket() const;
  /// Runs one slice, which adds events to the watcher's output. When the result is `finished`, the watcher is up to
  /// date and its watches are in `table`.
  Progress run(Table& table);

  /// The last zxid that the client says it has seen.
  Zxid since() const { return request_.once.since; }
  /// Rookery's client asks for timed heartbeats with a flag after the lists of paths. docs/protocol.md describes them.
  bool wants_timed_heartbeats() const { return wants_timed_heartbeats_; }
  std::size_t bytes() const { return body_.size() + watched_->bytes() + (lookup_ ? lookup_->bytes() : 0); }

 private:
  class MissedEvents;

  /// Holds one of the permits for as long as it exists.
  class Permit {
   public:
    explicit Permit(Permits& permits) : permits_(permits) {
      ROOKERY_CHECK(permits.left > 0);
      --permits.left;
    }
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() {
      set_stalled(false);
      ++permits_.left;
    }

    void set_stalled(bool is_stalled) {
      if (is_stalled_) --permits_.stalled;
      if (is_stalled) ++permits_.stalled;
      is_stalled_ = is_stalled;
    }

   private:
    Permits& permits_;
    bool is_stalled_ = false;
  };

  /// The zxids that the client has missed and the history no longer holds, and how far their catch-up has got.
  struct Gap {
    ZxidRange range;
    std::size_t next_path = 0;
    std::optional<DescendantSearch> descendants;
  };

  // Each of these four does one slice of work, and returns true once it has nothing more to send.
  bool send_missed();
  bool send_from_tree();
  bool send_from_lookup();
  bool send_from_scan();

  void send_inferred(const state::Node& node, std::string_view path);
  bool try_to_get_permit();
  void end_lookup();
  void scan_if_quicker();
  void collect_events(const Record& record, MissedEvents& missed);
  void send(const std::vector<LastChanges::Change>& changes);
  void send(const MissedEvents& missed);
  Progress set_watches(Table& table);
  bool fire_or_set(Table& table, ListedWatches::List list, std::string_view path);
  bool can_read(const state::Node& node) { return work_.lets_read(*node.acl, watcher_.caller); }
  void send(Zxid zxid, EventType type, std::string_view path);

  std::string body_;
  wire::SetWatches2Request request_;
  bool wants_timed_heartbeats_ = false;
  std::optional<WatchedPaths> watched_;
  std::optional<ListedWatches> unset_;  ///< The watches that have neither fired nor been set in the table.
  Watcher& watcher_;
  const state::Tree& tree_;
  History& history_;
  Permits& permits_;

  Zxid sent_up_to_{};  ///< No more events are due for changes up to this zxid.
  WorkMeter work_;
  std::shared_ptr<const void> extended_retention_;

  std::optional<Gap> gap_;
  bool is_looking_up_ = false;  ///< Also true while the lookup waits for the index or for a permit.
  std::optional<LastChanges> lookup_;
  bool needs_permit_ = false;
  std::optional<Permit> permit_;
  std::size_t lookup_work_ = 0;      ///< The total work of all lookups so far.
  std::size_t next_comparison_ = 0;  ///< At this value, `lookup_work_` is next compared with the work of a scan.
  std::optional<Cursor> cursor_;     ///< Set while the catch-up scans the history.
};

}  // namespace rookery::watch
