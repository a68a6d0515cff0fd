#include "member/watch/path_ids.hpp"

#include <new>

namespace rookery::watch {

using state::NodeIndex;

PathIds::Text* PathIds::Text::make(Text* prefix, std::string_view bytes) {
  auto* text =
      new (::operator new(sizeof(Text) + bytes.size())) Text{prefix, static_cast<std::uint32_t>(bytes.size()), 0};
  bytes.copy(reinterpret_cast<char*>(text + 1), bytes.size());
  return text;
}

bool PathIds::Equal::operator()(Id id, const Key& key) const {
  const Entry& entry = (*entries)[id];
  if (entry.hash != key.hash) return false;
  if (entry.has_node) return entry.node->is_at(key.path);
  const std::string_view prefix = entry.name->prefix->view();
  return key.path.starts_with(prefix) && key.path.substr(prefix.size()) == entry.name->view();
}

bool PathIds::Equal::operator()(Id id, const state::Node* node) const {
  const Entry& entry = (*entries)[id];
  return entry.has_node && entry.node == node;
}

PathIds::PathIds(const state::Tree& tree)
    : tree_(tree), shards_(NodeIndex::shard_count, Shard(0, Hash{&entries_}, Equal{&entries_})) {}

PathIds::~PathIds() {
  for (const Shard& shard : shards_) {
    for (const Id id : shard) {
      if (!has_node(id)) free_text(entries_[id].name);
    }
  }
}

std::optional<PathIds::Id> PathIds::find(std::string_view path) const {
  const Key key{path, NodeIndex::hash(path)};
  const Shard& shard = shards_[NodeIndex::shard_of(key.hash)];
  const auto found = shard.find(key);
  return found == shard.end() ? std::nullopt : std::optional(*found);
}

PathIds::Id PathIds::add(std::string_view path) {
  auto id = static_cast<Id>(entries_.size());
  if (unused_.empty()) {
    entries_.emplace_back();
  } else {
    id = unused_.back();
    unused_.pop_back();
  }
  Entry& entry = entries_[id];
  if (const state::Node* node = tree_.find(path)) {
    entry = {{.node = node}, node->path_hash, true};
  } else {
    entry = {{.name = keep_text(path)}, NodeIndex::hash(path), false};
  }
  shards_[NodeIndex::shard_of(entry.hash)].insert(id);
  return id;
}

void PathIds::remove(Id id) {
  const Entry& entry = entries_[id];
  shards_[NodeIndex::shard_of(entry.hash)].erase(id);
  if (!entry.has_node) free_text(entry.name);
  unused_.push_back(id);
  if (unused_.size() < entries_.size()) return;
  // No path is watched any more, so the memory can be freed.
  entries_.clear();
  unused_ = std::vector<Id>();
}

std::string PathIds::text_of(Id id) const {
  const Entry& entry = entries_[id];
  return entry.has_node ? entry.node->path() : std::string(entry.name->prefix->view()).append(entry.name->view());
}

void PathIds::attach(Id id, std::string_view path) {
  Entry& entry = entries_[id];
  const state::Node* node = entry.has_node ? nullptr : tree_.find(path);
  if (node == nullptr) return;
  free_text(entry.name);
  entry = {{.node = node}, entry.hash, true};
}

void PathIds::detach(const state::Node& node) {
  const Shard& shard = shards_[NodeIndex::shard_of(node.path_hash)];
  if (const auto found = shard.find(&node); found != shard.end())
    entries_[*found] = {{.name = keep_text(node.path())}, node.path_hash, false};
}

PathIds::Text* PathIds::keep_text(std::string_view path) {
  const std::string_view start = path.substr(0, path.rfind('/') + 1);  // Empty if there is no slash.
  auto found = prefixes_.find(start);
  if (found == prefixes_.end()) found = prefixes_.insert(Text::make(nullptr, start)).first;
  Text* prefix = *found;
  ++prefix->users;
  return Text::make(prefix, path.substr(start.size()));
}

void PathIds::free_text(Text* name) {
  --name->prefix->users;
  if (name->prefix->users == 0) {
    prefixes_.erase(name->prefix);
    ::operator delete(name->prefix);
  }
  ::operator delete(name);
}

}  // namespace rookery::watch
