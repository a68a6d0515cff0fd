#include "member/watch/watched_paths.hpp"

#include "rookery/path.hpp"

namespace rookery::watch {
namespace {

constexpr std::size_t most_filtered_paths = 1'024;

}  // namespace

WatchedPaths::WatchedPaths(const wire::SetWatches2Request& request) {
  const auto add = [this](std::string_view path, Kinds kind) {
    const auto [place, is_new] = kinds_.try_emplace(path);
    if (is_new) paths_.push_back(path);
    place->second |= kind;
  };
  for (const std::string_view path : request.once.exists) add(path, kind::data);
  for (const std::string_view path : request.persistent) add(path, kind::persistent);
  for (const std::string_view path : request.recursive) {
    // Nothing lies below a malformed path, though valid paths may start with its text.
    if (!is_valid_path(path)) continue;
    add(path, kind::recursive);
    recursive_.add(path);
  }

  if (paths_.size() > most_filtered_paths) return;
  for (const std::string_view path : paths_) {
    const Kinds kinds = kinds_on(path);
    filter_keys_.push_back(PathFilter::key_of_node(path));
    if ((kinds & kind::persistent) != 0) filter_keys_.push_back(PathFilter::key_of_children(path));
    if ((kinds & kind::recursive) != 0) filter_keys_.push_back(PathFilter::key_of_descendants(path));
  }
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
