#include "member/watch/catch_up.hpp"

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

using Kind = LastChanges::Change::Kind;

/// ZooKeeper's zxid for an event that it infers from the tree.
constexpr Zxid inferred{-1};

constexpr std::size_t slice_bytes = 256 * limits::kib;
/// A lookup may keep this much between slices without a permit.
constexpr std::size_t small_lookup_bytes = 4 * limits::kib;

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
                                       const state::Tree& tree, History& history, Permits& permits) {
  auto made = std::make_unique<CatchUp>(body, watcher, tree, history, permits);
  wire::Reader reader(made->body_);
  if (op == wire::OpCode::set_watches2) {
    reader(made->request_);
  } else {
    reader(made->request_.once);
  }
  if (!reader.ok()) return nullptr;
  made->wants_timed_heartbeats_ = reader.read<bool>();
  made->watched_.emplace(made->request_);
  made->told_ = made->since();
  return made;
}

/// A lookup that has begun goes on whatever the socket does, so that a slow reader never keeps a permit from others.
bool CatchUp::waits_for_socket() const { return !lookup_ && watcher_.output.size() >= limits::paced_output_bytes; }

CatchUp::Progress CatchUp::run(Table& table) {
  work_.begin_slice(slice_work_);
  if (!watched_->all().empty() && !tell_missed()) return Progress::unfinished;
  return set_watches(table) ? Progress::finished : Progress::no_room_for_watches;
}

bool CatchUp::tell_missed() {
  if (cursor_ && !history_.holds(*cursor_)) cursor_.reset();
  if (cursor_) return tell_from_scan();

  // A lookup always follows the gap, even if the floor has moved again meanwhile. A full history is trimmed all the
  // time, so a large subtree might otherwise never get beyond its gap.
  if (!is_looking_up_) {
    if (!gap_ && told_ < history_.floor()) gap_ = Gap{.range = {told_, history_.floor()}};
    if (gap_ && !tell_of_gap()) return false;
    is_looking_up_ = true;
  }
  return tell_from_lookup();
}

bool CatchUp::tell_of_gap() {
  Gap& gap = *gap_;
  for (; gap.next_path < watched_->all().size(); ++gap.next_path, gap.descendants.reset()) {
    const std::string_view root = watched_->all()[gap.next_path];
    const Kinds kinds = watched_->kinds_on(root);
    if ((kinds & (kind::persistent | kind::recursive)) == 0) continue;
    if (!gap.descendants) {
      const state::Node* node = tree_.find(root);
      if (node == nullptr) send(inferred, EventType::deleted, root);
      if (node == nullptr || !can_read(*node)) continue;
      tell_of_node(*node, root);
      if ((kinds & kind::persistent) != 0 && node->pzxid() != node->czxid && gap.range.contains(node->pzxid()))
        send(inferred, EventType::children_changed, root);
      if ((kinds & kind::recursive) == 0) continue;
      gap.descendants.emplace(root);
    }

    // Like a client's own listing, this does not look below a node that the client cannot read.
    const bool is_done = gap.descendants->resume(tree_, work_, [&](const state::Node& node) {
      const bool has_changed = gap.range.contains(node.czxid) || gap.range.contains(node.mzxid);
      if ((!has_changed && node.child_count() == 0) || !can_read(node)) return false;
      if (has_changed) tell_of_node(node, gap.descendants->path_of(node));
      if (watcher_.output.size() >= slice_bytes) work_.end_slice();
      return true;
    });
    if (!is_done) return false;
  }
  told_ = gap.range.last;
  gap_.reset();
  return true;
}

void CatchUp::tell_of_node(const state::Node& node, std::string_view path) {
  if (gap_->range.contains(node.czxid)) {
    send(inferred, EventType::created, path);
  } else if (gap_->range.contains(node.mzxid)) {
    send(inferred, EventType::data_changed, path);
  }
}

bool CatchUp::tell_from_lookup() {
  if (!lookup_) {
    const bool is_indexed = history_.index_back_to(told_, work_);
    if (!is_indexed || (needs_permit_ && permits_.left == 0)) return false;
    if (needs_permit_) take_permit();
    lookup_.emplace(*watched_, told_, watcher_.caller, tree_, history_);
  }
  const std::size_t work_before = work_.done();
  const bool is_complete = lookup_->run(work_);
  lookup_work_ += work_.done() - work_before;
  if (!is_complete) {
    if (lookup_->bytes() > small_lookup_bytes && !permit_) {
      needs_permit_ = true;
      if (permits_.left > 0) {
        take_permit();
      } else {
        lookup_.reset();
      }
    }
    if (lookup_work_ >= next_comparison_) scan_if_quicker();
    return false;
  }

  send(lookup_->found());
  const ZxidRange range = lookup_->range();
  const bool was_narrowed = lookup_->was_narrowed();
  end_lookup();
  told_ = std::max(told_, range.last);
  if (told_ >= history_.last_zxid()) return true;

  if (told_ < history_.floor()) {
    // The history is shorter than one lookup takes. With ever longer slices, a lookup will fit between two writes.
    if (!was_narrowed) slice_work_ *= 2;
  } else if (was_narrowed && range.is_empty()) {
    cursor_ = history_.after(told_);  // One transaction is more than a lookup can hold, and only a scan can split it.
  } else if (!was_narrowed || lookup_work_ >= next_comparison_) {
    scan_if_quicker();
  }
  return false;
}

void CatchUp::take_permit() {
  ROOKERY_CHECK(permits_.left > 0 && !permit_);
  --permits_.left;
  permit_.reset(&permits_);
}

void CatchUp::end_lookup() {
  is_looking_up_ = needs_permit_ = false;
  lookup_.reset();
  permit_.reset();
}

/// How long the lookups will take is not known beforehand. Giving them as long as the scan needs, and no longer, keeps
/// the whole within a small multiple of the quicker way.
void CatchUp::scan_if_quicker() {
  next_comparison_ = 2 * lookup_work_;
  if (told_ < history_.floor() || !history_.can_scan_within(lookup_work_, told_, watched_->interests())) return;
  end_lookup();
  cursor_ = history_.after(told_);
}

bool CatchUp::tell_from_scan() {
  Scan scan(history_, *cursor_, watched_->interests());
  Missed missed;
  const Record* record = scan.peek();
  for (; record != nullptr && scan.work() < slice_work_ && missed.bytes() < slice_bytes; record = scan.peek()) {
    if (record->type != ChangeType::acl_changed) consider(*record, missed);
    scan.advance();
  }
  send(missed);
  cursor_ = scan.cursor();
  if (record != nullptr) told_ = Zxid{to_int(record->zxid) - 1};
  return record == nullptr;
}

/// The tree tells whether a change is the last of its path, so nothing has to be remembered about those that are not.
void CatchUp::consider(const Record& record, Missed& missed) {
  const bool came_and_went = record.type == ChangeType::removed && watched_->has_exists_watch(record.path) &&
                             tree_.find(record.path) == nullptr;
  if (came_and_went && record.is_readable(watcher_.caller, tree_)) {
    missed.add(inferred, EventType::created, record.path);
    watched_->use_up_exists_watch(record.path);
  }

  if (watched_->is_covered(record.path) && record.is_readable(watcher_.caller, tree_)) {
    const state::Node* node = record.node_in(tree_);
    const bool stands = node != nullptr && (record.type == ChangeType::added || node->mzxid == record.zxid);
    if (stands || record.type == ChangeType::removed) missed.add(record.zxid, event_for(record.type), record.path);
  }

  const std::string_view parent_path = parent_of(record.path);
  if (record.type == ChangeType::data_changed || (watched_->kinds_on(parent_path) & kind::persistent) == 0) return;
  const state::Node* parent = tree_.find(parent_path);
  if (parent != nullptr && parent->pzxid() == record.zxid && can_read(*parent))
    missed.add(record.zxid, EventType::children_changed, parent_path);
}

bool CatchUp::set_watches(Table& table) {
  bool all_set = true;
  const auto set = [&](std::string_view path, Kinds kinds) { all_set &= table.add(watcher_, path, kinds); };
  // On a node that the client cannot read, the watch is set whether or not the node has changed. Otherwise the client
  // could find out the node's zxids by trying different values of `since`.
  const auto fire_or_set = [&](std::string_view path, Kinds kinds, EventType changed, auto last_change) {
    const state::Node* node = tree_.find(path);
    if (node == nullptr) {
      send(inferred, EventType::deleted, path);
    } else if (last_change(*node) > since() && can_read(*node)) {
      send(inferred, changed, path);
    } else {
      set(path, kinds);
    }
  };

  for (const std::string_view path : request_.once.data) {
    fire_or_set(path, kind::data, EventType::data_changed, [](const state::Node& node) { return node.mzxid; });
  }
  for (const std::string_view path : request_.once.exists) {
    if (!watched_->has_exists_watch(path)) continue;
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

void CatchUp::send(const std::vector<LastChanges::Change>& changes) {
  Missed missed;
  for (const auto& [zxid, kind, path] : changes) {
    switch (kind) {
      case Kind::missing:
        missed.add(inferred, EventType::deleted, path);
        break;
      case Kind::came_and_went:
        missed.add(inferred, EventType::created, path);
        watched_->use_up_exists_watch(path);
        break;
      case Kind::deleted:
        missed.add(zxid, EventType::deleted, path);
        break;
      case Kind::created:
        missed.add(zxid, EventType::created, path);
        break;
      case Kind::data_changed:
        missed.add(zxid, EventType::data_changed, path);
        break;
      case Kind::children_changed:
        missed.add(zxid, EventType::children_changed, path);
        break;
    }
  }
  send(missed);
}

void CatchUp::send(const Missed& missed) {
  for (const Missed::Event& event : missed.events()) {
    if (!event.superseded) send(event.zxid, event.type, event.path);
  }
}

void CatchUp::send(Zxid zxid, EventType type, std::string_view path) {
  write_event(watcher_.output, zxid, type, path);
  ++watcher_.frames_sent;
}

}  // namespace rookery::watch
