#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "watch/history.hpp"
#include "watch/table.hpp"
#include "watch/walk.hpp"

namespace rookery::watch {

/// One setWatches request: sends what its watches missed, a slice at a time, and then sets them.
///
/// One-shot watches are told what the tree shows, as in ZooKeeper. Persistent and recursive ones get the last change
/// of each path from the history, and from the tree for the time before the history begins.
class CatchUp {
 public:
  enum class Progress { unfinished, finished, no_room_for_watches };

  /// Null if `body` is not a request of `op`.
  static std::unique_ptr<CatchUp> make(wire::OpCode op, std::string_view body, Watcher& watcher,
                                       const state::Tree& tree, History& history);

  CatchUp(std::string_view body, Watcher& watcher, const state::Tree& tree, History& history)
      : body_(body), watcher_(watcher), tree_(tree), history_(history) {}

  /// Adds events to the watcher's output. Once finished, it is up to date and its watches are in `table`.
  Progress run(Table& table);

  std::size_t bytes() const { return body_.size() + kinds_.capacity() * sizeof(decltype(kinds_)::value_type); }

 private:
  class Missed;

  void index_paths();
  Kinds kinds_on(std::string_view path) const;
  void skip_to_floor();
  bool tell_from_tree();
  void tell_of_node(const state::Node& node, std::string_view path, bool with_children);
  bool tell_from_history();
  void consider(const Record& record, Missed& missed);
  bool set_watches(Table& table);
  bool can_read(const state::Node& node) const { return node.acl->permits(watcher_.caller, permission::read); }
  void send(Zxid zxid, EventType type, std::string_view path);

  std::string body_;
  wire::SetWatches2Request request_;
  Watcher& watcher_;
  const state::Tree& tree_;
  History& history_;

  /// The watches that the history can help. kind::data stands for an exists watch that has not fired.
  absl::flat_hash_map<std::string_view, Kinds> kinds_;
  Roots recursive_;
  std::vector<Summary::Key> interests_;

  Cursor cursor_{};
  Zxid told_{};  ///< Changes up to here need no more telling.

  /// While the tree stands in for the history between `told_` and `gap_end_`: the paths still to look at.
  std::vector<std::string_view> gap_paths_;
  Zxid gap_end_{};
  std::optional<Walk> walk_;
};

}  // namespace rookery::watch
