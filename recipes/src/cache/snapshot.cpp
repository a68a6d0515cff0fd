// The treap that holds a cache's nodes. Snapshot reads it, and SnapshotBuilder writes it.

#include <atomic>
#include <tuple>
#include <utility>

#include "cache/snapshot_builder.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {
namespace {

using cache::TreapNode;

std::atomic<std::uint64_t> last_edition = 0;

std::size_t size_of(const std::shared_ptr<TreapNode>& link) { return link ? link->size : 0; }

void recount(TreapNode& branch) { branch.size = 1 + size_of(branch.left) + size_of(branch.right); }

// Each of these returns a predicate that is true for the paths on the left of a cut in the sorted order. The cut is
// just before `path`, just after it, or after all of its descendants.

auto before(std::string_view path) {
  return [path](std::string_view other) { return walks_before(other, path); };
}

auto through(std::string_view path) {
  return [path](std::string_view other) { return !walks_before(path, other); };
}

auto through_subtree(std::string_view path) {
  return [path](std::string_view other) { return !walks_before(path, other) || is_below(other, path); };
}

const CachedNode* first_after(const TreapNode* branch, const auto& is_before) {
  const CachedNode* first = nullptr;
  while (branch != nullptr) {
    const bool is_passed = is_before(branch->node->path);
    if (!is_passed) first = branch->node.get();
    branch = (is_passed ? branch->right : branch->left).get();
  }
  return first;
}

void collect(const TreapNode* branch, std::string_view root, std::vector<const CachedNode*>& found) {
  if (branch == nullptr) return;
  const bool has_begun = !before(root)(branch->node->path);
  const bool has_ended = !through_subtree(root)(branch->node->path);
  if (has_begun) collect(branch->left.get(), root, found);
  if (has_begun && !has_ended) found.push_back(branch->node.get());
  if (!has_ended) collect(branch->right.get(), root, found);
}

/// An in-order iterator over a treap. A subtree is expanded only by `open`, so a comparison can skip a subtree that two
/// snapshots share without visiting its nodes.
class Remainder {
 public:
  explicit Remainder(const TreapNode* root) { push(root); }

  bool empty() const { return parts_.empty(); }
  /// The next item is either an unexpanded subtree (`branch`) or a single cached node (`node`). The other is null.
  const TreapNode* branch() const { return empty() ? nullptr : parts_.back().branch; }
  const CachedNode* node() const { return empty() ? nullptr : parts_.back().node; }
  void skip() { parts_.pop_back(); }

  void open() {
    const TreapNode& next = *branch();
    skip();
    push(next.right.get());
    parts_.push_back({.node = next.node.get()});
    push(next.left.get());
  }

 private:
  struct Part {
    const TreapNode* branch = nullptr;
    const CachedNode* node = nullptr;
  };

  void push(const TreapNode* closed) {
    if (closed != nullptr) parts_.push_back({.branch = closed});
  }

  std::vector<Part> parts_;
};

Stat without_children(Stat stat) {
  stat.cversion = stat.num_children = 0;
  stat.pzxid = {};
  return stat;
}

/// Orders the versions of a path. It uses zxids because `version` restarts when a node is created again. The generation
/// comes first because zxids restart when an ensemble is created again, which always starts a new session.
auto age_of(const CachedNode& node) {
  return std::tie(node.generation, node.stat.czxid, node.stat.mzxid, node.stat.aversion);
}

}  // namespace

std::size_t Snapshot::size() const { return size_of(root_); }

const CachedNode* Snapshot::find(std::string_view path) const {
  const CachedNode* first = first_after(root_.get(), before(path));
  return first != nullptr && first->path == path ? first : nullptr;
}

std::vector<const CachedNode*> Snapshot::children(std::string_view path) const {
  std::vector<const CachedNode*> found;
  for (const CachedNode* node = first_after(root_.get(), through(path)); node != nullptr && is_below(node->path, path);
       node = first_after(root_.get(), through_subtree(node->path))) {
    if (parent_of(node->path) == path) found.push_back(node);
  }
  return found;
}

std::vector<const CachedNode*> Snapshot::subtree(std::string_view path) const {
  std::vector<const CachedNode*> found;
  collect(root_.get(), path, found);
  return found;
}

std::vector<Difference> Snapshot::changes_since(const Snapshot& earlier) const {
  std::vector<Difference> changes;
  Remainder old(earlier.root_.get());
  Remainder now(root_.get());
  while (!old.empty() || !now.empty()) {
    if (old.branch() != now.branch()) {
      // Expand the larger subtree, because it may contain the smaller one.
      const bool old_is_larger = !now.branch() || (old.branch() && old.branch()->size >= now.branch()->size);
      (old_is_larger ? old : now).open();
    } else if (old.branch() != nullptr) {
      old.skip();
      now.skip();
    } else {
      Difference change{old.node(), now.node()};
      if (change.before && change.after && change.before->path != change.after->path) {
        (walks_before(change.before->path, change.after->path) ? change.after : change.before) = nullptr;
      }
      if (change.before) old.skip();
      if (change.after) now.skip();
      if (!change.before || !change.after || change.before->stat != change.after->stat) changes.push_back(change);
    }
  }
  return changes;
}

namespace cache {

bool is_same_version(const Stat& left, const Stat& right) { return without_children(left) == without_children(right); }

SnapshotBuilder::SnapshotBuilder() : edition_(++last_edition) {}

Snapshot SnapshotBuilder::freeze(Zxid zxid) {
  edition_ = ++last_edition;
  view_.zxid_ = zxid;
  view_.is_loaded_ = true;
  return view_;
}

SnapshotBuilder::Put SnapshotBuilder::put(CachedNode node) {
  node.stat = without_children(node.stat);
  const CachedNode* known = view_.find(node.path);
  if (known != nullptr && known->stat == node.stat) return Put::same;
  if (known != nullptr && age_of(node) < age_of(*known)) return Put::older;

  auto fresh = std::make_shared<const CachedNode>(std::move(node));
  if (known != nullptr) {
    replace(std::move(fresh));
  } else {
    insert(view_.root_, std::make_shared<TreapNode>(
                            TreapNode{.node = std::move(fresh), .priority = random_(), .edition = edition_}));
  }
  return Put::changed;
}

TreapNode& SnapshotBuilder::own(Link& link) const {
  if (link->edition != edition_) {
    link = std::make_shared<TreapNode>(*link);
    link->edition = edition_;
  }
  return *link;
}

template <class IsBefore>
void SnapshotBuilder::split(Link whole, const IsBefore& is_before, Link& before, Link& rest) {
  if (!whole) return;
  TreapNode& branch = own(whole);
  if (is_before(branch.node->path)) {
    split(std::move(branch.right), is_before, branch.right, rest);
    before = std::move(whole);
  } else {
    split(std::move(branch.left), is_before, before, branch.left);
    rest = std::move(whole);
  }
  recount(branch);
}

SnapshotBuilder::Link SnapshotBuilder::join(Link left, Link right) {
  if (!left) return right;
  if (!right) return left;
  if (left->priority > right->priority) {
    TreapNode& top = own(left);
    top.right = join(std::move(top.right), std::move(right));
    recount(top);
    return left;
  }
  TreapNode& top = own(right);
  top.left = join(std::move(left), std::move(top.left));
  recount(top);
  return right;
}

void SnapshotBuilder::insert(Link& link, Link fresh) {
  if (link && link->priority > fresh->priority) {
    TreapNode& branch = own(link);
    ++branch.size;
    Link& side = walks_before(fresh->node->path, branch.node->path) ? branch.left : branch.right;
    return insert(side, std::move(fresh));
  }
  split(std::move(link), before(fresh->node->path), fresh->left, fresh->right);
  recount(*fresh);
  link = std::move(fresh);
}

void SnapshotBuilder::replace(std::shared_ptr<const CachedNode> node) {
  TreapNode* branch = &own(view_.root_);
  while (branch->node->path != node->path) {
    branch = &own(walks_before(node->path, branch->node->path) ? branch->left : branch->right);
  }
  branch->node = std::move(node);
}

std::size_t SnapshotBuilder::erase_subtree(std::string_view path) {
  const CachedNode* first = first_after(view_.root_.get(), before(path));
  if (first == nullptr || !through_subtree(path)(first->path)) return 0;

  Link left, rest, gone, right;
  split(std::move(view_.root_), before(path), left, rest);
  split(std::move(rest), through_subtree(path), gone, right);
  view_.root_ = join(std::move(left), std::move(right));
  return size_of(gone);
}

}  // namespace cache
}  // namespace rookery::recipes
