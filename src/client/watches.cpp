#include "client/watches.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "client/requests.hpp"
#include "rookery/path.hpp"

namespace rookery::client {
namespace {

using wire::WatchKind;

class BoundedWatchBox final : public WatchBox {
 public:
  BoundedWatchBox(std::shared_ptr<Loop> loop, std::size_t max_events)
      : Mailbox(std::move(loop)), max_events_(max_events) {}

 private:
  bool admit(std::deque<Item>& queued, Item& item) override {
    if (queued.size() < max_events_) return true;
    if (item.outcome) item.outcome = {.error = Error::events_dropped, .generation = item.outcome.generation};
    // If the last unread item is the same error, the two are merged, so the queue stops growing.
    if (queued.empty() || queued.back().outcome.error != item.outcome.error) return true;
    queued.back() = std::move(item);
    return false;
  }

  std::size_t max_events_;
};

bool is_one_shot(WatchKind kind) { return kind == WatchKind::data || kind == WatchKind::children; }

/// Collects the paths for one set_watches request.
class SetWatchesBuilder {
 public:
  std::size_t bytes() const { return set_watches_overhead + path_bytes_; }
  bool empty() const { return path_bytes_ == 0; }

  void add(const WatchKey& key, bool node_is_missing) {
    path_bytes_ += wire::encoded_size(key.path);
    list_for(key.kind, node_is_missing).push_back(key.path);
  }

  std::string frame(Zxid since) const {
    // This flag after the lists is Rookery's extension. ZooKeeper ignores it.
    constexpr bool wants_timed_heartbeats = true;
    // Servers before 3.6 close the connection on set_watches2, so it is used only when it is needed.
    if (persistent_.empty() && recursive_.empty()) {
      return request_frame(wire::OpCode::set_watches, since, data_, exists_, children_, wants_timed_heartbeats);
    }
    return request_frame(wire::OpCode::set_watches2, since, data_, exists_, children_, persistent_, recursive_,
                         wants_timed_heartbeats);
  }

 private:
  using Paths = std::vector<std::string_view>;

  Paths& list_for(WatchKind kind, bool node_is_missing) {
    if (kind == WatchKind::data) return node_is_missing ? exists_ : data_;
    if (kind == WatchKind::children) return children_;
    return kind == WatchKind::persistent ? persistent_ : recursive_;
  }

  Paths data_, exists_, children_, persistent_, recursive_;
  std::size_t path_bytes_ = 0;
};

}  // namespace

std::shared_ptr<WatchBox> make_watch_box(std::shared_ptr<Loop> loop, std::size_t max_events) {
  return std::make_shared<BoundedWatchBox>(std::move(loop), max_events);
}

void WatchTable::answered(const WatchKey& key) {
  const auto found = in_flight_.find(key);
  ROOKERY_CHECK(found != in_flight_.end());
  --found->second;
  if (found->second == 0) in_flight_.erase(found);
}

void WatchTable::add(const WatchKey& key, const std::shared_ptr<WatchBox>& box, bool node_is_missing) {
  if (!box || box->has_ended()) {
    if (!entries_.contains(key)) unwanted_.insert(key);
    return;
  }
  unwanted_.erase(key);
  Entry& entry = entries_[key];
  entry.boxes.insert(box);
  entry.node_is_missing = node_is_missing;
  keys_of_[box].insert(key);
}

void WatchTable::cancel(const std::shared_ptr<WatchBox>& box) {
  const auto keys = keys_of_.extract(box);
  if (!keys) return;
  for (const WatchKey& key : keys.mapped()) {
    Entry& entry = entries_.at(key);
    entry.boxes.erase(box);
    if (!entry.boxes.empty()) continue;
    entries_.erase(key);
    unwanted_.insert(key);
  }
}

/// Appends the handles that wait on `key` to `boxes`. If the watch is one-shot, it is then forgotten.
void WatchTable::collect(const WatchKey& key, std::vector<std::shared_ptr<WatchBox>>& boxes) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  boxes.insert(boxes.end(), found->second.boxes.begin(), found->second.boxes.end());
  if (!is_one_shot(key.kind)) return;
  for (const auto& box : found->second.boxes) {
    std::set<WatchKey>& keys = keys_of_.at(box);
    keys.erase(key);
    if (keys.empty()) keys_of_.erase(box);
  }
  entries_.erase(found);
}

void WatchTable::fire(const wire::WatchEvent& event, Zxid zxid, Generation generation) {
  std::vector<std::shared_ptr<WatchBox>> boxes;
  WatchKey key{.path = std::string(event.path)};
  const auto collect_kind = [&](WatchKind kind) {
    key.kind = kind;
    collect(key, boxes);
  };
  collect_kind(WatchKind::persistent);
  if (event.type == EventType::deleted || event.type == EventType::children_changed) collect_kind(WatchKind::children);
  if (event.type != EventType::children_changed) {
    collect_kind(WatchKind::data);
    // A recursive watch on the node or on any of its ancestors matches.
    collect_kind(WatchKind::recursive);
    while (key.path.size() > 1) {
      key.path.resize(parent_of(key.path).size());
      collect_kind(WatchKind::recursive);
    }
  }

  // A handle gets each event once, however many of its watches match.
  std::sort(boxes.begin(), boxes.end());
  boxes.erase(std::unique(boxes.begin(), boxes.end()), boxes.end());
  for (const auto& box : boxes) box->push({Error::ok, {event.type, chroot_.to_user(event.path)}, zxid, generation});
}

void WatchTable::end_all(Error reason, Generation generation) {
  while (!entries_.empty()) unwanted_.insert(std::move(entries_.extract(entries_.begin()).key()));
  for (const auto& [box, keys] : std::exchange(keys_of_, {})) box->push({.error = reason, .generation = generation});
}

void WatchTable::disconnect() {
  in_flight_.clear();
  unwanted_.clear();
}

std::vector<WatchKey> WatchTable::take_removals() {
  std::vector<WatchKey> removals;
  // Wait while a request that may set the same watch is in flight. A removal sent behind that request would delete the
  // watch that it has just set.
  for (auto key = unwanted_.begin(); key != unwanted_.end();) {
    if (in_flight_.contains(*key) || in_flight_.contains({key->kind, ""})) {
      ++key;
    } else {
      removals.push_back(std::move(unwanted_.extract(key++).value()));
    }
  }
  return removals;
}

std::vector<std::string> WatchTable::restoring_requests(Zxid since, std::size_t max_bytes) const {
  std::vector<std::string> frames;
  SetWatchesBuilder lists;
  for (const auto& [key, entry] : entries_) {
    if (!lists.empty() && lists.bytes() + wire::encoded_size(key.path) > max_bytes) {
      frames.push_back(std::exchange(lists, {}).frame(since));
    }
    lists.add(key, entry.node_is_missing);
  }
  if (!lists.empty()) frames.push_back(lists.frame(since));
  return frames;
}

}  // namespace rookery::client
