#include "member/watch/paths.hpp"

#include <new>

namespace rookery::watch {

using state::NodeIndex;

Paths::Text* Paths::Text::make(Text* directory, std::string_view bytes) {
  auto* text =
      new (::operator new(sizeof(Text) + bytes.size())) Text{directory, static_cast<std::uint32_t>(bytes.size()), 0};
  bytes.copy(reinterpret_cast<char*>(text + 1), bytes.size());
  return text;
}

bool Paths::Equal::operator()(Id id, const Key& key) const {
  const Entry& entry = (*entries)[id];
  if (entry.hash != key.hash) return false;
  if (entry.has_node) return entry.node->is_at(key.path);
  const std::string_view directory = entry.name->directory->view();
  return key.path.starts_with(directory) && key.path.substr(directory.size()) == entry.name->view();
}

bool Paths::Equal::operator()(Id id, const state::Node* node) const {
  const Entry& entry = (*entries)[id];
  return entry.has_node && entry.node == node;
}

Paths::Paths(const state::Tree& tree)
    : tree_(tree), shards_(NodeIndex::shard_count, Shard(0, Hash{&entries_}, Equal{&entries_})) {}

Paths::~Paths() {
  for (const Shard& shard : shards_) {
    for (const Id id : shard) {
      if (!has_node(id)) free_text(entries_[id].name);
    }
  }
}

std::optional<Paths::Id> Paths::find(std::string_view path) const {
  const Key key{path, NodeIndex::hash(path)};
  const Shard& shard = shards_[NodeIndex::shard_of(key.hash)];
  const auto found = shard.find(key);
  return found == shard.end() ? std::nullopt : std::optional(*found);
}

Paths::Id Paths::add(std::string_view path) {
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

void Paths::remove(Id id) {
  const Entry& entry = entries_[id];
  shards_[NodeIndex::shard_of(entry.hash)].erase(id);
  if (!entry.has_node) free_text(entry.name);
  unused_.push_back(id);
  if (unused_.size() < entries_.size()) return;
  entries_.clear();
  unused_ = std::vector<Id>();
}

std::string Paths::text_of(Id id) const {
  const Entry& entry = entries_[id];
  return entry.has_node ? entry.node->path() : std::string(entry.name->directory->view()).append(entry.name->view());
}

void Paths::attach(Id id, std::string_view path) {
  Entry& entry = entries_[id];
  const state::Node* node = entry.has_node ? nullptr : tree_.find(path);
  if (node == nullptr) return;
  free_text(entry.name);
  entry = {{.node = node}, entry.hash, true};
}

void Paths::detach(const state::Node& node) {
  const Shard& shard = shards_[NodeIndex::shard_of(node.path_hash)];
  if (const auto found = shard.find(&node); found != shard.end())
    entries_[*found] = {{.name = keep_text(node.path())}, node.path_hash, false};
}

Paths::Text* Paths::keep_text(std::string_view path) {
  const std::string_view start = path.substr(0, path.rfind('/') + 1);  // Empty if there is no slash.
  const auto found = directories_.find(start);
  Text* directory = found != directories_.end() ? *found : *directories_.insert(Text::make(nullptr, start)).first;
  ++directory->users;
  return Text::make(directory, path.substr(start.size()));
}

void Paths::free_text(Text* name) {
  if (--name->directory->users == 0) {
    directories_.erase(name->directory);
    ::operator delete(name->directory);
  }
  ::operator delete(name);
}

}  // namespace rookery::watch
