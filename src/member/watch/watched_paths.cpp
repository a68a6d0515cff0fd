#include "member/watch/watched_paths.hpp"

#include "rookery/path.hpp"

namespace rookery::watch {
namespace {

constexpr std::size_t most_filtered_paths = 1'024;

}  // namespace

/// The room is reserved because growing a large hash table would be one long step.
WatchedPaths::WatchedPaths(const wire::SetWatches2Request& request) : unread_(request) {
  const std::size_t most = request.once.exists.size() + request.persistent.size() + request.recursive.size();
  paths_.reserve(most);
  kinds_.reserve(most);
}

bool WatchedPaths::read(WorkMeter& work) {
  using List = ListedWatches::List;
  for (; !unread_.at_end(); unread_.advance()) {
    if (work.is_slice_over()) return false;
    const std::string_view path = unread_.path();
    work.add(1);
    if (unread_.list() == List::data || unread_.list() == List::children) continue;
    work.add(WorkMeter::for_path(path));
    if (unread_.list() != List::recursive) {
      add(path, unread_.list() == List::exists ? kind::data : kind::persistent);
    } else if (is_valid_path(path)) {  // Nothing lies below a malformed path, though valid paths may start with it.
      add(path, kind::recursive);
      recursive_.add(path);
    }
  }
  return true;
}

void WatchedPaths::add(std::string_view path, Kinds kinds) {
  const auto [place, is_new] = kinds_.try_emplace(path);
  if (is_new) paths_.push_back(path);
  if (paths_.size() > most_filtered_paths) {
    filter_keys_.clear();
  } else if ((place->second & kinds) == 0) {
    if (is_new) filter_keys_.push_back(PathFilter::key_of_node(path));
    if (kinds == kind::persistent) filter_keys_.push_back(PathFilter::key_of_children(path));
    if (kinds == kind::recursive) filter_keys_.push_back(PathFilter::key_of_descendants(path));
  }
  place->second |= kinds;
}

void WatchedPaths::drop(std::string_view path, Kinds kinds) {
  if (const auto found = kinds_.find(path); found != kinds_.end()) found->second &= kind::any ^ kinds;
}

Kinds WatchedPaths::kinds_on(std::string_view path) const {
  const auto found = kinds_.find(path);
  return found == kinds_.end() ? 0 : found->second;
}

bool WatchedPaths::has_recursive_above(std::string_view path) const {
  bool is_found = false;
  recursive_.for_each_above(path, [&](std::string_view root) { is_found |= (kinds_on(root) & kind::recursive) != 0; });
  return is_found;
}

std::size_t WatchedPaths::bytes() const {
  return paths_.capacity() * sizeof(std::string_view) + kinds_.capacity() * sizeof(decltype(kinds_)::value_type) +
         filter_keys_.capacity() * sizeof(PathFilter::Key);
}

}  // namespace rookery::watch
