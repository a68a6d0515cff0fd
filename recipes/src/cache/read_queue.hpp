#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "rookery/types.hpp"

namespace rookery::recipes::cache {

enum class Part { stat, data, children };

/// Why something is read; it can be for both reasons.
struct Cause {
  bool scan = false;          ///< For a pass over all the nodes.
  std::optional<Zxid> event;  ///< For an event, the first of which had this zxid.
};

struct Read {
  Part part;
  std::string path;
  Cause cause;
};

/// The reads that a cache has yet to make or to hear back from. Those that wait merge by path.
class ReadQueue {
 public:
  void add(const Read& read) { enter(read, ready_); }
  /// Like `add`, but it waits for `release`.
  void hold(const Read& read) { enter(read, held_); }
  void release() {
    ready_.insert(ready_.end(), held_.begin(), held_.end());
    held_.clear();
  }

  /// The next to send, unless `most` are under way.
  std::optional<Read> take(std::size_t most) {
    if (ready_.empty() || under_way_ >= most) return std::nullopt;
    auto entry = waiting_.extract(ready_.front());
    ready_.pop_front();
    ++under_way_;
    return Read{entry.key().first, std::move(entry.key().second), entry.mapped()};
  }

  void finish(const Read& read) {
    --under_way_;
    forget(read.path, read.cause);
  }

  bool is_scanning() const { return for_scan_ > 0; }
  std::size_t events() const { return event_zxids_.size(); }
  /// Of the unfinished reads for events, the earliest one's.
  std::optional<Zxid> first_event() const { return events() > 0 ? std::optional(*event_zxids_.begin()) : std::nullopt; }
  bool has_event(std::string_view path) const { return event_paths_.contains(path); }

 private:
  using Waiting = std::map<std::pair<Part, std::string>, Cause>;

  void enter(const Read& read, std::deque<Waiting::iterator>& line) {
    const auto [entry, is_new] = waiting_.try_emplace({read.part, read.path});
    if (is_new) line.push_back(entry);
    Cause& cause = entry->second;
    forget(read.path, cause);
    cause.scan = cause.scan || read.cause.scan;
    if (read.cause.event && (!cause.event || read.cause.event < cause.event)) cause.event = read.cause.event;

    if (cause.scan) ++for_scan_;
    if (!cause.event) return;
    event_zxids_.insert(*cause.event);
    event_paths_.insert(read.path);
  }

  void forget(const std::string& path, const Cause& cause) {
    if (cause.scan) --for_scan_;
    if (!cause.event) return;
    event_zxids_.erase(event_zxids_.find(*cause.event));
    event_paths_.erase(event_paths_.find(path));
  }

  Waiting waiting_;
  std::deque<Waiting::iterator> held_;
  std::deque<Waiting::iterator> ready_;
  std::size_t under_way_ = 0;

  // Of the unfinished reads.
  std::size_t for_scan_ = 0;
  std::multiset<Zxid> event_zxids_;
  std::multiset<std::string, std::less<>> event_paths_;
};

}  // namespace rookery::recipes::cache
