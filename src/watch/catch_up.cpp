#include "watch/catch_up.hpp"

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

/// ZooKeeper's zxid for an event that it infers from the tree.
constexpr Zxid inferred{-1};

constexpr std::size_t slice_bytes = 256 * limits::kib;
constexpr std::size_t slice_nodes = 8'192;
/// With more paths than this, asking a block's summary about each costs as much as reading the block.
constexpr std::size_t most_interests = 512;

}  // namespace

/// The events of one slice, in order. Of two that say the same, the later stays.
class CatchUp::Missed {
 public:
  struct Event {
    Zxid zxid;
    EventType type;
    std::string_view path;
    bool superseded = false;
  };

  void add(Zxid zxid, EventType type, std::string_view path) {
    const auto [place, is_new] = places_.emplace(std::pair(type, path), events_.size());
    if (is_new) {
      bytes_ += sizeof(Event) + path.size();
    } else {
      events_[std::exchange(place->second, events_.size())].superseded = true;
    }
    events_.push_back({zxid, type, path});
  }

  const std::vector<Event>& events() const { return events_; }
  std::size_t bytes() const { return bytes_; }

 private:
  std::vector<Event> events_;
  absl::flat_hash_map<std::pair<EventType, std::string_view>, std::size_t> places_;
  std::size_t bytes_ = 0;
};

std::unique_ptr<CatchUp> CatchUp::make(wire::OpCode op, std::string_view body, Watcher& watcher,
                                       const state::Tree& tree, History& history) {
  auto made = std::make_unique<CatchUp>(body, watcher, tree, history);
  wire::Reader reader(made->body_);
  if (op == wire::OpCode::set_watches2) {
    reader(made->request_);
  } else {
    reader(made->request_.once);
  }
  if (!reader.ok()) return nullptr;

  made->index_paths();
  made->told_ = made->request_.once.since;
  if (made->kinds_.empty()) {
    made->cursor_ = history.head();
  } else if (made->told_ < history.floor()) {
    made->skip_to_floor();
  } else {
    made->cursor_ = history.after(made->told_);
  }
  return made;
}

CatchUp::Progress CatchUp::run(Table& table) {
  if (!kinds_.empty()) {
    if (gap_paths_.empty() && !history_.holds(cursor_)) skip_to_floor();
    if (!tell_from_tree() || !history_.holds(cursor_) || !tell_from_history()) return Progress::unfinished;
  }
  return set_watches(table) ? Progress::finished : Progress::no_room_for_watches;
}

void CatchUp::index_paths() {
  for (const std::string_view path : request_.once.exists) kinds_[path] |= kind::data;
  for (const std::string_view path : request_.persistent) kinds_[path] |= kind::persistent;
  for (const std::string_view path : request_.recursive) {
    kinds_[path] |= kind::recursive;
    recursive_.add(path);
  }
  if (kinds_.size() > most_interests) return;
  for (const auto& [path, kinds] : kinds_) interests_.push_back(Summary::key_of(path));
}

Kinds CatchUp::kinds_on(std::string_view path) const {
  const auto found = kinds_.find(path);
  return found == kinds_.end() ? 0 : found->second;
}

void CatchUp::skip_to_floor() {
  gap_end_ = history_.floor();
  cursor_ = history_.after(gap_end_);
  for (const std::string_view path : request_.recursive) gap_paths_.push_back(path);
  for (const std::string_view path : request_.persistent) {
    if ((kinds_on(path) & kind::recursive) == 0) gap_paths_.push_back(path);
  }
}

bool CatchUp::tell_from_tree() {
  const std::size_t enough = watcher_.output.size() + slice_bytes;
  std::size_t visited = 0;
  for (; !gap_paths_.empty(); gap_paths_.pop_back(), walk_.reset()) {
    const std::string_view root = gap_paths_.back();
    const Kinds kinds = kinds_on(root);
    if (!walk_) {
      walk_.emplace(root, (kinds & kind::recursive) != 0 ? Scope::subtree : Scope::node);
      if (tree_.find(root) == nullptr) send(inferred, EventType::deleted, root);
    }
    for (const auto* node = walk_->resume(tree_, watcher_.caller); node != nullptr;
         node = walk_->next(*node, watcher_.caller)) {
      tell_of_node(*node, walk_->path(), (kinds & kind::persistent) != 0 && walk_->path() == root);
      if (++visited >= slice_nodes || watcher_.output.size() >= enough) return false;
    }
  }
  told_ = std::max(told_, gap_end_);
  return true;
}

void CatchUp::tell_of_node(const state::Node& node, std::string_view path, bool with_children) {
  if (!can_read(node)) return;
  const auto is_in_gap = [this](Zxid zxid) { return zxid > told_ && zxid <= gap_end_; };
  if (is_in_gap(node.czxid)) {
    send(inferred, EventType::created, path);
  } else if (is_in_gap(node.mzxid)) {
    send(inferred, EventType::data_changed, path);
  }
  if (with_children && node.pzxid() != node.czxid && is_in_gap(node.pzxid()))
    send(inferred, EventType::children_changed, path);
}

bool CatchUp::tell_from_history() {
  Scan scan(history_, cursor_, interests_);
  Missed missed;
  const Record* record = scan.peek();
  for (; record != nullptr && scan.work() < limits::scan_records && missed.bytes() < slice_bytes;
       record = scan.peek()) {
    if (record->type != ChangeType::acl_changed) consider(*record, missed);
    scan.advance();
  }
  for (const Missed::Event& event : missed.events()) {
    if (!event.superseded) send(event.zxid, event.type, event.path);
  }
  cursor_ = scan.cursor();
  if (record != nullptr) told_ = Zxid{to_int(record->zxid) - 1};
  return record == nullptr;
}

/// The tree tells whether a change is the last of its path, so nothing has to be remembered about those that are not.
void CatchUp::consider(const Record& record, Missed& missed) {
  const Kinds own = kinds_on(record.path);
  const bool came_and_went =
      (own & kind::data) != 0 && record.type == ChangeType::removed && tree_.find(record.path) == nullptr;
  if (came_and_went && record.is_readable(watcher_.caller, tree_)) {
    missed.add(inferred, EventType::created, record.path);
    kinds_.at(record.path) ^= kind::data;
  }

  bool is_watched = (own & (kind::persistent | kind::recursive)) != 0;
  recursive_.for_each_above(record.path,
                            [&](std::string_view root) { is_watched |= (kinds_on(root) & kind::recursive) != 0; });
  if (is_watched && record.is_readable(watcher_.caller, tree_)) {
    const state::Node* node = record.node_in(tree_);
    const bool stands = node != nullptr && (record.type == ChangeType::added || node->mzxid == record.zxid);
    if (stands || record.type == ChangeType::removed) missed.add(record.zxid, event_for(record.type), record.path);
  }

  if (record.type == ChangeType::data_changed || (kinds_on(parent_of(record.path)) & kind::persistent) == 0) return;
  const state::Node* parent = tree_.find(parent_of(record.path));
  if (parent != nullptr && parent->pzxid() == record.zxid && can_read(*parent)) {
    missed.add(record.zxid, EventType::children_changed, parent_of(record.path));
  }
}

bool CatchUp::set_watches(Table& table) {
  bool all_set = true;
  const auto set = [&](std::string_view path, Kinds kinds) { all_set &= table.add(watcher_, path, kinds); };
  const auto fire_or_set = [&](std::string_view path, Kinds kinds, EventType changed, auto last_change) {
    const state::Node* node = tree_.find(path);
    if (node == nullptr) {
      send(inferred, EventType::deleted, path);
    } else if (last_change(*node) <= request_.once.since) {
      set(path, kinds);
    } else if (can_read(*node)) {
      send(inferred, changed, path);
    }
  };

  for (const std::string_view path : request_.once.data) {
    fire_or_set(path, kind::data, EventType::data_changed, [](const state::Node& node) { return node.mzxid; });
  }
  for (const std::string_view path : request_.once.exists) {
    if ((kinds_on(path) & kind::data) == 0) continue;
    const state::Node* node = tree_.find(path);
    if (node == nullptr) {
      set(path, kind::data);
    } else if (can_read(*node)) {
      send(inferred, EventType::created, path);
    }
  }
  for (const std::string_view path : request_.once.children) {
    fire_or_set(path, kind::children, EventType::children_changed,
                [](const state::Node& node) { return node.pzxid(); });
  }
  for (const std::string_view path : request_.persistent) set(path, kind::persistent);
  for (const std::string_view path : request_.recursive) set(path, kind::recursive);
  return all_set;
}

void CatchUp::send(Zxid zxid, EventType type, std::string_view path) {
  write_event(watcher_.output, zxid, type, path);
  ++watcher_.frames_sent;
}

}  // namespace rookery::watch
