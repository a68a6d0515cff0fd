// The treap: reading it as a Snapshot, and writing it as a Draft.

#include <atomic>
#include <tuple>
#include <utility>

#include "cache/draft.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {
namespace {

using cache::Branch;

std::atomic<std::uint64_t> last_edition = 0;

std::size_t size_of(const std::shared_ptr<Branch>& link) { return link ? link->size : 0; }

void recount(Branch& branch) { branch.size = 1 + size_of(branch.left) + size_of(branch.right); }

// The three places at which the order is cut: before a node, after it, and after all below it.

auto before(std::string_view path) {
  return [path](std::string_view other) { return walks_before(other, path); };
}

auto through(std::string_view path) {
  return [path](std::string_view other) { return !walks_before(path, other); };
}

auto through_subtree(std::string_view path) {
  return [path](std::string_view other) { return !walks_before(path, other) || is_below(other, path); };
}

const CachedNode* first_after(const Branch* branch, const auto& is_before) {
  const CachedNode* first = nullptr;
  while (branch != nullptr) {
    const bool is_passed = is_before(branch->node->path);
    if (!is_passed) first = branch->node.get();
    branch = (is_passed ? branch->right : branch->left).get();
  }
  return first;
}

void collect(const Branch* branch, std::string_view root, std::vector<const CachedNode*>& found) {
  if (branch == nullptr) return;
  const bool has_begun = !before(root)(branch->node->path);
  const bool has_ended = !through_subtree(root)(branch->node->path);
  if (has_begun) collect(branch->left.get(), root, found);
  if (has_begun && !has_ended) found.push_back(branch->node.get());
  if (!has_ended) collect(branch->right.get(), root, found);
}

/// What is left of a treap, in order. A branch stays closed until it is opened, so that it can be skipped whole.
class Remainder {
 public:
  explicit Remainder(const Branch* root) { push(root); }

  bool empty() const { return parts_.empty(); }
  /// What comes next is either a closed branch or a node.
  const Branch* branch() const { return empty() ? nullptr : parts_.back().branch; }
  const CachedNode* node() const { return empty() ? nullptr : parts_.back().node; }
  void skip() { parts_.pop_back(); }

  void open() {
    const Branch& next = *branch();
    skip();
    push(next.right.get());
    parts_.push_back({.node = next.node.get()});
    push(next.left.get());
  }

 private:
  struct Part {
    const Branch* branch = nullptr;
    const CachedNode* node = nullptr;
  };

  void push(const Branch* closed) {
    if (closed != nullptr) parts_.push_back({.branch = closed});
  }

  std::vector<Part> parts_;
};

Stat without_children(Stat stat) {
  stat.cversion = stat.num_children = 0;
  stat.pzxid = {};
  return stat;
}

/// Versions start again when a node is made again, and zxids when an ensemble is, which takes a new session.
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
      // The larger may hold the smaller.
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

Draft::Draft() : edition_(++last_edition) {}

Snapshot Draft::freeze(Zxid zxid) {
  edition_ = ++last_edition;
  view_.zxid_ = zxid;
  view_.is_loaded_ = true;
  return view_;
}

Draft::Put Draft::put(CachedNode node) {
  node.stat = without_children(node.stat);
  const CachedNode* known = view_.find(node.path);
  if (known != nullptr && known->stat == node.stat) return Put::same;
  if (known != nullptr && age_of(node) < age_of(*known)) return Put::older;

  auto fresh = std::make_shared<const CachedNode>(std::move(node));
  if (known != nullptr) {
    replace(std::move(fresh));
  } else {
    insert(view_.root_,
           std::make_shared<Branch>(Branch{.node = std::move(fresh), .priority = random_(), .edition = edition_}));
  }
  return Put::changed;
}

Branch& Draft::own(Link& link) const {
  if (link->edition != edition_) {
    link = std::make_shared<Branch>(*link);
    link->edition = edition_;
  }
  return *link;
}

template <class IsBefore>
void Draft::split(Link whole, const IsBefore& is_before, Link& before, Link& rest) {
  if (!whole) return;
  Branch& branch = own(whole);
  if (is_before(branch.node->path)) {
    split(std::move(branch.right), is_before, branch.right, rest);
    before = std::move(whole);
  } else {
    split(std::move(branch.left), is_before, before, branch.left);
    rest = std::move(whole);
  }
  recount(branch);
}

Draft::Link Draft::join(Link left, Link right) {
  if (!left) return right;
  if (!right) return left;
  if (left->priority > right->priority) {
    Branch& top = own(left);
    top.right = join(std::move(top.right), std::move(right));
    recount(top);
    return left;
  }
  Branch& top = own(right);
  top.left = join(std::move(left), std::move(top.left));
  recount(top);
  return right;
}

void Draft::insert(Link& link, Link fresh) {
  if (link && link->priority > fresh->priority) {
    Branch& branch = own(link);
    ++branch.size;
    Link& side = walks_before(fresh->node->path, branch.node->path) ? branch.left : branch.right;
    return insert(side, std::move(fresh));
  }
  split(std::move(link), before(fresh->node->path), fresh->left, fresh->right);
  recount(*fresh);
  link = std::move(fresh);
}

void Draft::replace(std::shared_ptr<const CachedNode> node) {
  Branch* branch = &own(view_.root_);
  while (branch->node->path != node->path) {
    branch = &own(walks_before(node->path, branch->node->path) ? branch->left : branch->right);
  }
  branch->node = std::move(node);
}

std::size_t Draft::erase_subtree(std::string_view path) {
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
