#include "cli/listing.hpp"

#include <algorithm>
#include <deque>
#include <list>

#include "base/check.hpp"
#include "cli/exit.hpp"
#include "cli/interrupt.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

/// The first page is small, because a walk prefetches the first pages of many directories.
constexpr std::uint32_t first_page_children = 256;
constexpr std::uint32_t page_children = 4'096;
constexpr std::size_t listings_ahead = 32;
/// Below this depth a walk stops prefetching, because the pages held for each level would add up.
constexpr std::size_t levels_with_lookahead = 16;

bool may_have_children(const Page::Child& child) { return !child.readable || child.stat.num_children > 0; }

/// One directory on the path from the walk's root to its current node.
class Level {
 public:
  Level(std::string directory, Listing listing) : path(std::move(directory)), listing_(std::move(listing)) {}

  /// Reads pages until `children` holds two children or the listing ends. The walk needs two to know whether the first
  /// is the last sibling.
  Error fill() {
    while (children.size() < 2 && !has_ended_) {
      auto page = listing_.next();
      has_ended_ = page.payload.empty();
      if (!page) return page.error;
      std::ranges::move(page.payload, std::back_inserter(children));
    }
    return Error::ok;
  }

  /// Returns the listing of the first child, for which `may_have_children` must be true. Also starts the listings of up
  /// to `ahead` later children.
  Listing open_first(const Client& client, std::size_t ahead) {
    for (; looked_at_ < children.size() && opened_.size() <= ahead; ++looked_at_) {
      if (const Page::Child& child = children[looked_at_]; may_have_children(child))
        opened_.emplace_back(client, child_path(path, child.name), true);
    }
    ROOKERY_CHECK(!opened_.empty());
    Listing first = std::move(opened_.front());
    opened_.pop_front();
    return first;
  }

  void drop_first() {
    children.pop_front();
    if (looked_at_ > 0) --looked_at_;
  }

  std::string path;
  std::deque<Page::Child> children;

 private:
  Listing listing_;
  bool has_ended_ = false;
  /// The prefetched listings. Each of the first `looked_at_` children has one, if `may_have_children` is true for it.
  std::list<Listing> opened_;
  std::size_t looked_at_ = 0;
};

}  // namespace

Listing::Listing(Client client, std::string path, bool with_stat, std::string after)
    : client_(std::move(client)), path_(std::move(path)), with_stat_(with_stat), after_(std::move(after)) {
  if (client_.status().features.pages) {
    page_ = send(client_, op::ListPage(path_, after_, {first_page_children, with_stat_}));
  } else {
    all_names_ = send(client_, op::GetChildren(path_));
  }
}

Outcome<std::vector<Page::Child>> Listing::next() {
  stop_if_interrupted();
  if (!page_.valid()) return next_of_names();
  Outcome<Page> page = page_.get();
  // The server keeps no state between pages, so after a lost connection the listing can continue on another member.
  if (page.error == Error::connection_loss) page = client_.list_page(path_, after_, {page_children, with_stat_});
  if (page.payload.more && !page.payload.children.empty()) {
    after_ = page.payload.children.back().name;
    page_ = send(client_, op::ListPage(path_, after_, {page_children, with_stat_}));
  }
  return {page.error, std::move(page.payload.children)};
}

Outcome<std::vector<Page::Child>> Listing::next_of_names() {
  if (all_names_.valid()) {
    Outcome<Children> all = all_names_.get();
    if (!all) return {all.error};
    names_ = std::move(all.payload.names);
    std::erase_if(names_, [&](const std::string& name) { return name <= after_; });
    std::ranges::sort(names_, std::greater());
  }
  std::vector<Page::Child> children;
  std::vector<Pending<op::Exists>> stats;
  for (; !names_.empty() && children.size() < page_children; names_.pop_back()) {
    if (with_stat_) stats.push_back(send(client_, op::Exists(child_path(path_, names_.back()))));
    children.push_back({.name = std::move(names_.back())});
  }
  for (std::size_t index = 0; index < stats.size(); ++index) {
    const auto stat = stats[index].get();
    if (!stat && stat.error != Error::no_auth) return {stat.error};
    children[index].readable = stat.payload.has_value();
    children[index].stat = stat.payload.value_or(Stat{});
  }
  return {Error::ok, std::move(children)};
}

void walk(const Client& client, const std::string& root, const Visitor& visitor) {
  std::deque<Level> levels;
  levels.emplace_back(root, Listing(client, root, true));
  while (!levels.empty()) {
    Level& level = levels.back();
    if (const Error error = level.fill(); error == Error::no_auth) {
      visitor.on_denied(level.path);
    } else if (error != Error::ok && error != Error::no_node) {
      throw CommandError(error, level.path);
    }
    if (level.children.empty()) {
      visitor.after_children(level.path);
      levels.pop_back();
      continue;
    }
    const Page::Child& child = level.children.front();
    Visit visit{child_path(level.path, child.name), levels.size(), level.children.size() == 1, &child};
    visitor.before_children(visit);
    if (may_have_children(child) && visit.depth < visitor.max_depth) {
      const std::size_t ahead = visit.depth <= levels_with_lookahead ? listings_ahead : 0;
      levels.emplace_back(std::move(visit.path), level.open_first(client, ahead));
    } else {
      visitor.after_children(visit.path);
    }
    level.drop_first();
  }
}

}  // namespace rookery::cli
