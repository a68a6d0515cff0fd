#include "member/state/node.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace rookery::state {
namespace {

constexpr std::size_t sequence_digits = 10;
/// A directory with more children than this keeps an empty queue, because building it again would take long.
constexpr std::size_t few_children = 1'000;

/// The same as `sequence_of`, for a node whose name is known to end in ten digits.
std::string_view digits_of(const Node* node) { return node->name().substr(node->name_size - sequence_digits); }

}  // namespace

std::string_view sequence_of(std::string_view name) {
  if (name.size() < sequence_digits) return {};
  const std::string_view suffix = name.substr(name.size() - sequence_digits);
  return std::ranges::all_of(suffix, [](char digit) { return digit >= '0' && digit <= '9'; }) ? suffix : "";
}

bool BySequence::operator()(const Node* left, const Node* right) const {
  return std::pair(digits_of(left), right->name()) < std::pair(digits_of(right), left->name());
}
bool BySequence::operator()(const Node* node, std::string_view sequence) const { return digits_of(node) < sequence; }
bool BySequence::operator()(std::string_view sequence, const Node* node) const { return sequence < digits_of(node); }

void Family::add(Node& child) {
  // A new sequential node usually sorts last, so the hint `end()` saves a search.
  children.insert(children.end(), &child);
  name_bytes += child.name_size;
  if (queue_ && !sequence_of(child.name()).empty()) queue_->nodes.insert(queue_->nodes.end(), &child);
}

void Family::remove(Node& child) {
  children.erase(&child);
  name_bytes -= child.name_size;
  if (!queue_ || sequence_of(child.name()).empty()) return;
  queue_->nodes.erase(&child);
  if (queue_->nodes.empty() && children.size() <= few_children) queue_.reset();
}

const Queue& Family::queue() const {
  build_queue(children.size());
  return queue_->nodes;
}

bool Family::build_queue(std::size_t most) const {
  if (!queue_) queue_ = std::make_unique<QueueIndex>();
  auto& [nodes, built_up_to] = *queue_;
  if (!built_up_to) return true;
  auto next = children.upper_bound(std::string_view(*built_up_to));
  for (std::size_t seen = 0; seen < most && next != children.end(); ++seen, ++next) {
    if (!sequence_of((*next)->name()).empty()) nodes.insert(nodes.end(), *next);
  }
  if (next == children.end()) {
    built_up_to.reset();
  } else if (next != children.begin()) {
    built_up_to = (*std::prev(next))->name();
  }
  return !built_up_to;
}

Node::Owner Node::make(std::string_view name, NodeKind kind, std::int64_t owner_or_ttl) {
  const std::size_t size = name_offset() + name.size() + (has_owner_or_ttl(kind) ? sizeof(owner_or_ttl) : 0);
  Owner node(new (::operator new(std::max(size, sizeof(Node)))) Node);
  node->kind = kind;
  node->name_size = static_cast<std::uint32_t>(name.size());
  char* end = std::ranges::copy(name, reinterpret_cast<char*>(node.get()) + name_offset()).out;
  if (has_owner_or_ttl(kind)) wire::store(end, owner_or_ttl);
  return node;
}

void Node::Deleter::operator()(Node* node) const {
  node->~Node();
  ::operator delete(node);
}

std::string Node::path() const {
  std::size_t size = 0;
  for (const Node* node = this; node->parent != nullptr; node = node->parent) size += node->name_size + 1;
  std::string path(std::max<std::size_t>(size, 1), '/');
  for (const Node* node = this; node->parent != nullptr; node = node->parent) {
    size -= node->name_size + 1;
    std::ranges::copy(node->name(), path.data() + size + 1);
  }
  return path;
}

void Node::set_child_counters(ChildCounters counters) {
  if (counters == child_counters()) return;  // Avoids allocating a Family for a node that never had a child.
  ensure_family().created = counters.created;
  family->pzxid = counters.pzxid;
}

Family& Node::ensure_family() {
  if (!family) {
    family = std::make_unique<Family>();
    family->pzxid = czxid;
  }
  return *family;
}

Node* Node::child(std::string_view child_name) const {
  if (!family) return nullptr;
  const auto found = family->children.find(child_name);
  return found == family->children.end() ? nullptr : *found;
}

bool Node::is_due_for_reaping(std::int64_t unix_ms) const {
  if (child_count() > 0) return false;
  if (kind == NodeKind::container) return family && family->created > 0;
  return kind == NodeKind::ttl && unix_ms - mtime > owner_or_ttl();
}

}  // namespace rookery::state
