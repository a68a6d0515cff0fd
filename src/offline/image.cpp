#include "offline/image.hpp"

#include <algorithm>

#include "member/state/tree.hpp"
#include "rookery/path.hpp"

namespace rookery::offline {

state::NodeKind kind_of(std::int64_t owner) {
  if (owner == 0) return state::NodeKind::persistent;
  if (owner == container_owner) return state::NodeKind::container;
  // A session's id has the clock where these have zeros. The second mark is that of release 3.5.3.
  const std::int64_t mark = owner & ~ttl_bits;
  return mark == ttl_owner || mark == container_owner ? state::NodeKind::ttl : state::NodeKind::ephemeral;
}

Image::Image() { nodes_.push_back({.data = state::Value(""), .acl = intern({})}); }

Image::Index Image::find(std::string_view path) const {
  Index index = 0;
  for (std::size_t start = 1; start < path.size() && index != none;) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    index = child(index, path.substr(start, end - start));
    start = end + 1;
  }
  return index;
}

Image::Index Image::child(Index parent, std::string_view name) const {
  const auto found = children_.find({parent, name});
  return found == children_.end() ? none : found->second;
}

std::string Image::path_of(Index index) const {
  std::vector<std::string_view> names;
  for (; index != 0; index = nodes_[index].parent) names.push_back(nodes_[index].name);
  std::ranges::reverse(names);
  std::string path;
  for (const std::string_view name : names) path.append("/").append(name);
  return path.empty() ? "/" : path;
}

Image::Index Image::put(Index parent, std::string_view name, wire::Bytes data, std::uint64_t acl,
                        const StoredStat& stat) {
  const Index index = nodes_.size();
  nodes_.push_back({parent, std::string(name), state::Value(data), acl, stat});
  const std::pair<Index, std::string_view> key(parent, nodes_.back().name);
  if (const auto [earlier, is_new] = children_.emplace(key, index); !is_new) {
    erase(earlier->second);
    children_.emplace(key, index);
  }
  if (kind_of(stat.owner) == state::NodeKind::ephemeral) ephemerals_[SessionId{stat.owner}].push_back(index);
  return index;
}

void Image::erase(Index index) {
  Node& node = nodes_[index];
  if (std::exchange(node.is_erased, true)) return;
  children_.erase({node.parent, node.name});
  node.data = {};
}

void Image::plant() {
  state::Tree fresh;
  fresh.add_built_in_nodes();
  for (const std::string_view path : {parent_of(state::config_path), state::quota_root_path, state::config_path}) {
    if (find(path) != none) continue;
    const state::Node& node = *fresh.find(path);
    put(find(parent_of(path)), node.name(), node.data.bytes(), intern(node.acl->list()), {.aversion = node.aversion});
  }
}

std::uint64_t Image::intern(wire::AclList acl) {
  return acls_.emplace(acl.empty() ? wire::encode(open_acl()) : std::string(acl.encoded()), acls_.size() + 1)
      .first->second;
}

}  // namespace rookery::offline
