#include "member/watch/catch_up.hpp"

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

using Kind = LastChanges::Change::Kind;

/// The zxid that ZooKeeper gives an event which it infers from the tree.
constexpr Zxid inferred{-1};

constexpr std::size_t slice_bytes = 256 * limits::kib;
/// The work of adding a watch to the table, apart from looking up its path.
constexpr std::size_t watch_work = 8;
/// The work of matching a record of the history against the watches.
constexpr std::size_t record_work = 3;
/// A lookup may keep this many bytes from one slice of work to the next. To keep more, it needs one of the `Permits`.
constexpr std::size_t small_lookup_bytes = 4 * limits::kib;

}  // namespace

/// The events of one slice, in order. If two have the same type and path, only the later one is sent.
class CatchUp::MissedEvents {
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
      events_[place->second].superseded = true;
      place->second = events_.size();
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
  made->unset_.emplace(made->request_);
  made->sent_up_to_ = made->since();
  return made;
}

/// A lookup that has begun does not wait for the socket, so a slow client never holds a permit that others need.
bool CatchUp::waits_for_socket() const { return !lookup_ && watcher_.output.size() >= limits::paced_output_bytes; }

CatchUp::Progress CatchUp::run(Table& table) {
  work_.begin_slice();
  if (!watched_->read(work_)) return Progress::unfinished;
  if (watched_->all().empty() || send_missed()) return set_watches(table);
  if (permit_) permit_->set_stalled(work_.awaits_disk());
  return work_.awaits_disk() ? Progress::awaits_disk : Progress::unfinished;
}

bool CatchUp::send_missed() {
  if (cursor_ && !history_.holds(*cursor_)) cursor_.reset();
  if (cursor_) return send_from_scan();

  // A gap is a range of missed zxids that the history no longer holds. After a gap's events are sent, a lookup always
  // runs next, even if trimming the history has opened a new gap meanwhile. A full history is trimmed all the time, so
  // the catch-up of a large subtree might otherwise go from gap to gap for ever.
  if (!is_looking_up_) {
    if (!gap_ && sent_up_to_ < history_.floor()) gap_ = Gap{.range = {sent_up_to_, history_.floor()}};
    if (gap_ && !send_from_tree()) return false;
    is_looking_up_ = true;
  }
  return send_from_lookup();
}

bool CatchUp::send_from_tree() {
  Gap& gap = *gap_;
  for (; gap.next_path < watched_->all().size(); ++gap.next_path, gap.descendants.reset()) {
    const std::string_view root = watched_->all()[gap.next_path];
    if (work_.is_slice_over()) return false;
    work_.add(WorkMeter::for_path(root));
    const Kinds kinds = watched_->kinds_on(root);
    if ((kinds & (kind::persistent | kind::recursive)) == 0) continue;
    if (!gap.descendants) {
      const state::Node* node = tree_.find(root);
      if (node == nullptr) send(inferred, EventType::deleted, root);
      if (node == nullptr || !can_read(*node)) continue;
      send_inferred(*node, root);
      if ((kinds & kind::persistent) != 0 && node->pzxid() != node->czxid && gap.range.contains(node->pzxid()))
        send(inferred, EventType::children_changed, root);
      if ((kinds & kind::recursive) == 0) continue;
      gap.descendants.emplace(root);
    }

    // Like a client's own listing, this does not look below a node that the client cannot read.
    const bool is_done = gap.descendants->resume(tree_, work_, [&](const state::Node& node) {
      const bool has_changed = gap.range.contains(node.czxid) || gap.range.contains(node.mzxid);
      if ((!has_changed && node.child_count() == 0) || !can_read(node)) return false;
      if (has_changed) send_inferred(node, gap.descendants->path_of(node));
      if (watcher_.output.size() >= slice_bytes) work_.end_slice();
      return true;
    });
    if (!is_done) return false;
  }
  sent_up_to_ = gap.range.last;
  gap_.reset();
  return true;
}

void CatchUp::send_inferred(const state::Node& node, std::string_view path) {
  if (gap_->range.contains(node.czxid)) {
    send(inferred, EventType::created, path);
  } else if (gap_->range.contains(node.mzxid)) {
    send(inferred, EventType::data_changed, path);
  }
}

bool CatchUp::send_from_lookup() {
  if (!lookup_) {
    if (!history_.index_back_to(sent_up_to_, work_) || (needs_permit_ && !try_to_get_permit())) return false;
    lookup_.emplace(*watched_, sent_up_to_, watcher_.caller, tree_, history_);
  }
  const std::size_t work_before = work_.done();
  const bool is_complete = lookup_->run(work_);
  lookup_work_ += work_.done() - work_before;
  if (!is_complete) {
    if (lookup_->bytes() > small_lookup_bytes && !permit_) {
      needs_permit_ = true;
      if (!try_to_get_permit()) lookup_.reset();
    }
    if (lookup_work_ >= next_comparison_) scan_if_quicker();
    return false;
  }

  send(lookup_->found());
  const ZxidRange range = lookup_->range();
  const bool was_narrowed = lookup_->was_narrowed();
  end_lookup();
  sent_up_to_ = std::max(sent_up_to_, range.last);
  if (sent_up_to_ >= history_.last_zxid()) return true;

  if (sent_up_to_ < history_.floor()) {
    // The history was trimmed past the lookup's range while the lookup ran. The same would happen to every further
    // lookup, unless the history keeps more until this catch-up has ended.
    if (!was_narrowed) extended_retention_ = history_.extend_retention();
  } else if (was_narrowed && range.is_empty()) {
    // The next transaction has more changes than a lookup can hold. Only a scan can send it in parts.
    cursor_ = history_.block_after(sent_up_to_);
  } else if (!was_narrowed || lookup_work_ >= next_comparison_) {
    scan_if_quicker();
  }
  return false;
}

bool CatchUp::try_to_get_permit() {
  if (permits_.left > 0) {
    permit_.emplace(permits_);
    return true;
  }
  // If all the holders wait for the disk, none of them can give its permit back before a read has completed.
  if (permits_.stalled == Permits::total && history_.is_reading()) work_.await_disk();
  return false;
}

void CatchUp::end_lookup() {
  is_looking_up_ = false;
  needs_permit_ = false;
  lookup_.reset();
  permit_.reset();
}

/// The work of a scan can be estimated beforehand, but the work of the lookups cannot. So the lookups run until they
/// have done as much work as the scan would, and then the scan takes over. The total stays within a small multiple of
/// the quicker of the two.
void CatchUp::scan_if_quicker() {
  next_comparison_ = 2 * lookup_work_;
  if (sent_up_to_ < history_.floor() || !history_.can_scan_within(lookup_work_, sent_up_to_, watched_->filter_keys()))
    return;
  end_lookup();
  cursor_ = history_.block_after(sent_up_to_);
}

bool CatchUp::send_from_scan() {
  Scan scan(history_, *cursor_, watched_->filter_keys());
  MissedEvents missed;
  const Record* record = scan.peek();
  for (; record != nullptr && scan.work() < WorkMeter::slice && missed.bytes() < slice_bytes; record = scan.peek()) {
    if (record->zxid > sent_up_to_ && record->type != ChangeType::acl_changed) {
      collect_events(*record, missed);
      scan.add_work(record_work + record->check_work(watcher_.caller, tree_));
    }
    scan.advance();
  }
  send(missed);
  cursor_ = scan.cursor();
  if (scan.awaits_disk()) work_.await_disk();
  const bool is_at_head = record == nullptr && !scan.awaits_disk();
  if (!is_at_head) sent_up_to_ = std::max(sent_up_to_, scan.passed());
  return is_at_head;
}

/// Adds the events that `record` causes. The zxids in the tree show whether a change is the last one of its path, so
/// the scan can skip the earlier ones without remembering them.
void CatchUp::collect_events(const Record& record, MissedEvents& missed) {
  const bool came_and_went = record.type == ChangeType::removed && watched_->has_exists_watch(record.path) &&
                             tree_.find(record.path) == nullptr;
  if (came_and_went && record.is_readable(watcher_.caller, tree_)) {
    missed.add(inferred, EventType::created, record.path);
    watched_->drop(record.path, kind::data);
  }

  if (watched_->is_covered(record.path) && record.is_readable(watcher_.caller, tree_)) {
    const state::Node* node = record.node_in(tree_);
    const bool is_current = node != nullptr && (record.type == ChangeType::added || node->mzxid == record.zxid);
    if (is_current || record.type == ChangeType::removed) missed.add(record.zxid, event_for(record.type), record.path);
  }

  const std::string_view parent_path = parent_of(record.path);
  if (record.type == ChangeType::data_changed || (watched_->kinds_on(parent_path) & kind::persistent) == 0) return;
  const state::Node* parent = tree_.find(parent_path);
  if (parent != nullptr && parent->pzxid() == record.zxid && can_read(*parent))
    missed.add(record.zxid, EventType::children_changed, parent_path);
}

/// Sets the next slice of the watches. Call this only in the slice in which the last missed event was sent, so that no
/// change falls in between.
CatchUp::Progress CatchUp::set_watches(Table& table) {
  work_.begin_slice();
  for (; !unset_->at_end() && !work_.is_slice_over(); unset_->advance()) {
    work_.add(watch_work + WorkMeter::for_path(unset_->path()));
    if (!fire_or_set(table, unset_->list(), unset_->path())) return Progress::no_room_for_watches;
  }
  if (unset_->at_end()) return Progress::finished;
  // From now on the table notifies the watches that are set, and a scan finds the events of the others.
  sent_up_to_ = std::max(sent_up_to_, history_.last_zxid());
  cursor_ = history_.head();
  return Progress::unfinished;
}

/// Returns false if there is no room for the watch.
bool CatchUp::fire_or_set(Table& table, ListedWatches::List list, std::string_view path) {
  using List = ListedWatches::List;
  if (list == List::persistent || list == List::recursive) {
    const Kinds kinds = list == List::persistent ? kind::persistent : kind::recursive;
    watched_->drop(path, kinds);
    return table.add(watcher_, path, kinds);
  }

  const state::Node* node = tree_.find(path);
  if (list == List::exists) {
    if (!watched_->has_exists_watch(path)) return true;
    watched_->drop(path, kind::data);
    if (node == nullptr) return table.add(watcher_, path, kind::data);
    if (can_read(*node)) send(inferred, EventType::created, path);
    return true;
  }

  if (node == nullptr) {
    send(inferred, EventType::deleted, path);
    return true;
  }
  // On a node that the client cannot read, the watch is set whether or not the node has changed. Otherwise the client
  // could find out the node's zxids by trying different values of `since`.
  const bool is_on_data = list == List::data;
  if ((is_on_data ? node->mzxid : node->pzxid()) <= since() || !can_read(*node))
    return table.add(watcher_, path, is_on_data ? kind::data : kind::children);
  send(inferred, is_on_data ? EventType::data_changed : EventType::children_changed, path);
  return true;
}

void CatchUp::send(const std::vector<LastChanges::Change>& changes) {
  MissedEvents missed;
  for (const LastChanges::Change& change : changes) {
    const Zxid zxid = change.zxid;
    const std::string_view path = change.path;
    switch (change.kind) {
      case Kind::missing:
        missed.add(inferred, EventType::deleted, path);
        break;
      case Kind::came_and_went:
        missed.add(inferred, EventType::created, path);
        watched_->drop(path, kind::data);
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

void CatchUp::send(const MissedEvents& missed) {
  for (const MissedEvents::Event& event : missed.events()) {
    if (!event.superseded) send(event.zxid, event.type, event.path);
  }
}

void CatchUp::send(Zxid zxid, EventType type, std::string_view path) {
  watcher_.output.write_frame(wire::ReplyHeader{wire::xid::event, zxid}, wire::WatchEvent{.type = type, .path = path});
  work_.add(WorkMeter::for_bytes(path.size()));
}

}  // namespace rookery::watch
