#include "member/watch/last_changes.hpp"

#include <algorithm>
#include <tuple>

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

using Change = LastChanges::Change;
using Kind = Change::Kind;

constexpr std::size_t most_bytes = 512 * limits::kib;
/// The work of sorting, for each change.
constexpr std::size_t sorting_work = 4;
/// In a subtree with more nodes than this, probing the filter of every block is quicker than visiting each node.
constexpr std::int64_t many_descendants = 8'192;

std::size_t bytes_of(const Change& change) { return sizeof(Change) + change.path.size(); }

/// Neither the tree nor the index records the order of the changes within a transaction. The order chosen here is
/// always a valid one: it deletes children before their parents, and creates parents before their children.
bool is_sent_before(const Change& left, const Change& right) {
  if (left.zxid != right.zxid || left.kind != right.kind)
    return std::tie(left.zxid, left.kind) < std::tie(right.zxid, right.kind);
  return left.kind == Kind::deleted ? left.path > right.path : left.path < right.path;
}

}  // namespace

bool LastChanges::run(WorkMeter& work) {
  for (; next_path_ < watched_.all().size() && !range_.is_empty(); ++next_path_) {
    if (work.is_slice_over() || !look_at(watched_.all()[next_path_], work)) return false;
    step_ = Step::begin;
  }
  if (!is_sorted_) {
    std::ranges::sort(found_, is_sent_before);
    is_sorted_ = true;
    work.add(sorting_work * found_.size());
  }
  if (!check_earlier_acls(work)) return false;
  std::erase_if(found_, [](const Change& change) { return change.is_hidden; });
  return true;
}

bool LastChanges::look_at(std::string_view path, WorkMeter& work) {
  if (step_ == Step::begin) {
    work.add(WorkMeter::for_path(path));
    removals_ = RemovalIndex::Search::at(path);
    step_ = Step::own_removals;
  }
  if (step_ == Step::own_removals) {
    if (!look_for_own_removals(path, work)) return false;
    look_at_own_node(path, work);
    if ((watched_.kinds_on(path) & kind::recursive) == 0 || watched_.has_recursive_above(path)) return true;
    removals_ = RemovalIndex::Search::below(path);
    step_ = Step::removals_below;
  }
  if (step_ == Step::removals_below) {
    const auto note = [&](std::string_view removed, Zxid zxid) { add(zxid, Kind::deleted, removed, work); };
    if (!history_.removals().find(*removals_, range_, reader_, work, note)) return false;
    const state::Node* root = tree_.find(path);
    if (root == nullptr || !may_have_changes_below(*root, path, work)) return true;
    descendants_.emplace(path);
    step_ = Step::nodes_below;
  }
  return look_at_nodes_below(work);
}

bool LastChanges::look_for_own_removals(std::string_view path, WorkMeter& work) {
  return history_.removals().find(*removals_, range_, reader_, work, [&](std::string_view /*path*/, Zxid zxid) {
    const Kinds kinds = watched_.kinds_on(path);
    if ((kinds & kind::data) != 0 && tree_.find(path) == nullptr) add(zxid, Kind::came_and_went, path, work);
    if ((kinds & ~kind::data) != 0) add(zxid, Kind::deleted, path, work);
  });
}

void LastChanges::look_at_own_node(std::string_view path, WorkMeter& work) {
  const Kinds kinds = watched_.kinds_on(path);
  if ((kinds & (kind::persistent | kind::recursive)) == 0) return;
  const state::Node* node = tree_.find(path);
  if (node == nullptr) {
    // The node's removal may have been trimmed from the history between two slices of this lookup.
    if (history_.floor() > range_.after) add(Zxid{to_int(range_.after) + 1}, Kind::missing, path, work);
    return;
  }
  look_at_node(*node, path, work);
  const bool has_had_children = node->family && (node->family->created > 0 || node->pzxid() != node->czxid);
  if ((kinds & kind::persistent) != 0 && has_had_children && work.lets_read(*node->acl, reader_))
    add(node->pzxid(), Kind::children_changed, path, work);
}

bool LastChanges::look_at_nodes_below(WorkMeter& work) {
  return descendants_->resume(tree_, work, [&](const state::Node& node) {
    if (range_.contains(node.czxid) || range_.contains(node.mzxid))
      look_at_node(node, descendants_->path_of(node), work);
    const bool is_large = node.family && node.family->descendants > many_descendants;
    return !is_large || may_have_changes_below(node, descendants_->path_of(node), work);
  });
}

void LastChanges::look_at_node(const state::Node& node, std::string_view path, WorkMeter& work) {
  work.add(WorkMeter::for_bytes(path.size()));
  if (!work.lets_read(*node.acl, reader_)) return;
  const auto may_have_been_stricter = [&](Zxid zxid) {
    return node.aversion != 0 && zxid <= history_.last_private_acl_replaced();
  };
  add(node.czxid, Kind::created, path, work, may_have_been_stricter(node.czxid));
  // A multi can create a node and set it under one zxid.
  const bool was_set = node.mzxid != node.czxid || node.version != 0;
  if (was_set) add(node.mzxid, Kind::data_changed, path, work, may_have_been_stricter(node.mzxid));
}

bool LastChanges::may_have_changes_below(const state::Node& node, std::string_view path, WorkMeter& work) const {
  if (node.child_count() == 0) return false;
  if (node.family->descendants <= many_descendants || history_.floor() > range_.after) return true;
  work.add(WorkMeter::for_path(path));
  return history_.may_contain(PathFilter::key_of_descendants(path), range_, work);
}

/// Reads the transactions of the changes that need a check, oldest first. A change that has been trimmed from the
/// history counts as readable, as it does for any client that is further behind than the history.
bool LastChanges::check_earlier_acls(WorkMeter& work) {
  while (next_check_ < found_.size()) {
    const std::span<Change> rest = std::span(found_).subspan(next_check_);
    const Zxid zxid = rest.front().zxid;
    const std::span<Change> changes(rest.begin(), std::ranges::upper_bound(rest, zxid, {}, &Change::zxid));
    if (zxid > history_.floor() && std::ranges::any_of(changes, &Change::needs_check)) {
      if (!check_transaction(changes, work)) return false;
    }
    next_check_ += changes.size();
  }
  return true;
}

bool LastChanges::check_transaction(std::span<Change> changes, WorkMeter& work) {
  if (work.is_slice_over()) return false;
  const Zxid zxid = changes.front().zxid;
  Scan scan(history_, std::max(checked_up_to_, history_.block_after(Zxid{to_int(zxid) - 1})), {});
  const Record* record = scan.peek();
  for (; record != nullptr && record->zxid <= zxid && scan.work() < WorkMeter::slice; record = scan.peek()) {
    if (record->zxid == zxid) {
      // A transaction may change one path several times, and its last record decides.
      Change wanted{zxid, Kind::created, std::string(record->path)};
      for (const Kind kind : {Kind::created, Kind::data_changed}) {
        wanted.kind = kind;
        const auto [first, last] = std::equal_range(changes.begin(), changes.end(), wanted, is_sent_before);
        for (Change& change : std::span(first, last))
          change.is_hidden = change.needs_check && !record->block->lets_read(record->acl, reader_);
      }
      scan.add_work(2 * WorkMeter::for_path(record->path) + WorkMeter::for_private_acl(reader_));
    }
    scan.advance();
  }
  checked_up_to_ = scan.cursor();
  work.add(scan.work());
  if (scan.awaits_disk()) work.await_disk();
  return record == nullptr ? !scan.awaits_disk() : record->zxid > zxid;
}

void LastChanges::add(Zxid zxid, Kind kind, std::string_view path, WorkMeter& work, bool needs_check) {
  if (!range_.contains(zxid)) return;
  work.add(WorkMeter::for_path(path));
  found_.push_back({zxid, kind, std::string(path), needs_check});
  bytes_ += bytes_of(found_.back());
  if (bytes_ > most_bytes) narrow();
}

/// Drops the newer half of the changes. A transaction is never split, so the range can end up empty.
void LastChanges::narrow() {
  const auto middle = found_.begin() + static_cast<std::ptrdiff_t>(found_.size() / 2);
  std::ranges::nth_element(found_, middle, {}, &Change::zxid);
  range_.last = Zxid{to_int(middle->zxid) - 1};
  was_narrowed_ = true;
  std::erase_if(found_, [this](const Change& change) { return !range_.contains(change.zxid); });
  bytes_ = 0;
  for (const Change& change : found_) bytes_ += bytes_of(change);
}

}  // namespace rookery::watch
