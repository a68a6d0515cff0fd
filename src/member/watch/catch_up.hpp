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

/// One setWatches request: sends what its watches missed, a slice at a time, and then sets them.
///
/// One-shot watches are told what the tree shows, as in ZooKeeper. Persistent and recursive watches hear the last
/// change of each path, and an exists watch hears of a node that came and went. There are three ways to find those:
///
/// - LastChanges looks them up by path. This is the usual way, and its work does not grow with the history.
/// - A Scan reads the history in order. It takes over once the lookups have taken as long as the scan will, as happens
///   when a large subtree has had only a few changes, or when most of the history has to be sent anyway.
/// - For the time before the history begins, the tree alone answers.
class CatchUp {
 public:
  enum class Progress { unfinished, finished, no_room_for_watches };

  /// Shared by all the catch-ups of a member. A lookup needs a permit to keep many changes from one slice to the next,
  /// so that thousands of returning clients do not use up the memory together.
  struct Permits {
    std::size_t left = 32;
  };

  /// Null if `body` is not a request of `op`.
  static std::unique_ptr<CatchUp> make(wire::OpCode op, std::string_view body, Watcher& watcher,
                                       const state::Tree& tree, History& history, Permits& permits);

  CatchUp(std::string_view body, Watcher& watcher, const state::Tree& tree, History& history, Permits& permits)
      : body_(body), watcher_(watcher), tree_(tree), history_(history), permits_(permits) {}

  /// Whether the watcher must read some of its output before `run` is called again.
  bool waits_for_socket() const;
  /// Adds events to the watcher's output. Once finished, the watcher is up to date and its watches are in `table`.
  Progress run(Table& table);

  /// The last zxid that the client says it has seen.
  Zxid since() const { return request_.once.since; }
  /// Rookery's client asks for these with a flag after the lists. docs/protocol.md describes them.
  bool wants_timed_heartbeats() const { return wants_timed_heartbeats_; }
  std::size_t bytes() const { return body_.size() + watched_->bytes() + (lookup_ ? lookup_->bytes() : 0); }

 private:
  class Missed;
  struct GiveBack {
    void operator()(Permits* permits) const { ++permits->left; }
  };

  /// The time before the history begins.
  struct Gap {
    ZxidRange range;
    std::size_t next_path = 0;
    std::optional<Descendants> descendants;
  };

  // Each of these does a slice of work. It returns true once the watcher has heard all that it can tell.
  bool tell_missed();
  bool tell_of_gap();
  bool tell_from_lookup();
  bool tell_from_scan();

  void tell_of_node(const state::Node& node, std::string_view path);
  void take_permit();
  void end_lookup();
  void scan_if_quicker();
  void consider(const Record& record, Missed& missed);
  void send(const std::vector<LastChanges::Change>& changes);
  void send(const Missed& missed);
  bool set_watches(Table& table);
  bool can_read(const state::Node& node) const { return node.acl->permits(watcher_.caller, permission::read); }
  void send(Zxid zxid, EventType type, std::string_view path);

  std::string body_;
  wire::SetWatches2Request request_;
  bool wants_timed_heartbeats_ = false;
  std::optional<WatchedPaths> watched_;
  Watcher& watcher_;
  const state::Tree& tree_;
  History& history_;
  Permits& permits_;

  Zxid told_{};  ///< Changes up to here need no more telling.
  Work work_;
  std::size_t slice_work_ = 16'384;

  std::optional<Gap> gap_;
  bool is_looking_up_ = false;  ///< Also while the lookup waits for the index or for a permit.
  std::optional<LastChanges> lookup_;
  bool needs_permit_ = false;
  std::unique_ptr<Permits, GiveBack> permit_;
  std::size_t lookup_work_ = 0;      ///< Of all lookups so far.
  std::size_t next_comparison_ = 0;  ///< When `lookup_work_` is next compared with the work of a scan.
  std::optional<Cursor> cursor_;     ///< While it scans.
};

}  // namespace rookery::watch
