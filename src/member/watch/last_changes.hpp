#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/watch/descendant_search.hpp"
#include "member/watch/history.hpp"
#include "member/watch/watched_paths.hpp"

namespace rookery::watch {

/// Looks up the last change of each watched path in the tree and in the index of removals. Its work does not depend
/// on how often those paths changed, or on changes to other paths.
///
/// Changes are found in the order of their paths but must be sent in the order of their zxids, so the lookup has to
/// hold them all until it ends. If they exceed 512 KiB, it narrows its range of zxids and keeps only the older half.
/// Another lookup must then continue from the end of that range.
class LastChanges {
 public:
  struct Change {
    /// Within one transaction, changes are sent in this order.
    enum class Kind {
      missing,        ///< A watched node does not exist, and its removal may have been trimmed from the history.
      came_and_went,  ///< A node with an exists watch was created and deleted again.
      deleted,
      created,
      data_changed,
      children_changed,
    };

    Zxid zxid;
    Kind kind;
    std::string path;
    /// The reader can read the node now, but the node's ACL may have been stricter at the time of the change. Only the
    /// change's record in the history tells.
    bool needs_check = false;
    bool is_hidden = false;  ///< The result of that check.
  };

  /// The history must be indexed back to `after`.
  LastChanges(const WatchedPaths& watched, Zxid after, const state::Caller& reader, const state::Tree& tree,
              History& history)
      : watched_(watched), reader_(reader), tree_(tree), history_(history), range_{after, history.last_zxid()} {}

  /// Returns true when the lookup is complete, or false if the slice ends first. A slice also ends when a block of the
  /// history is not in memory.
  bool run(WorkMeter& work);

  /// Once `run` has returned true, these are all the changes in `range`, in the order in which to send them. A path
  /// may have several removals.
  const std::vector<Change>& found() const { return found_; }
  const ZxidRange& range() const { return range_; }
  bool was_narrowed() const { return was_narrowed_; }
  std::size_t bytes() const { return bytes_; }

 private:
  /// The steps for one watched path.
  enum class Step { begin, own_removals, removals_below, nodes_below };

  bool look_at(std::string_view path, WorkMeter& work);
  bool look_for_own_removals(std::string_view path, WorkMeter& work);
  bool look_at_nodes_below(WorkMeter& work);
  void look_at_own_node(std::string_view path, WorkMeter& work);
  void look_at_node(const state::Node& node, std::string_view path, WorkMeter& work);
  bool may_have_changes_below(const state::Node& node, std::string_view path, WorkMeter& work) const;
  bool check_earlier_acls(WorkMeter& work);
  bool check_transaction(std::span<Change> changes, WorkMeter& work);
  void add(Zxid zxid, Change::Kind kind, std::string_view path, WorkMeter& work, bool needs_check = false);
  void narrow();

  const WatchedPaths& watched_;
  const state::Caller& reader_;
  const state::Tree& tree_;
  History& history_;

  ZxidRange range_;
  bool was_narrowed_ = false;
  std::vector<Change> found_;
  std::size_t bytes_ = 0;

  std::size_t next_path_ = 0;
  Step step_ = Step::begin;
  std::optional<RemovalIndex::Search> removals_;
  std::optional<DescendantSearch> descendants_;

  bool is_sorted_ = false;
  std::size_t next_check_ = 0;  ///< The index in `found_` of the first change whose transaction is not checked yet.
  Cursor checked_up_to_{};
};

}  // namespace rookery::watch
