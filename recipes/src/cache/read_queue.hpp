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

/// Which part of a node a read fetches: by Exists, Get or GetChildren.
enum class Part { stat, data, children };

/// Why a read is made. One read can have both causes.
struct Cause {
  bool scan = false;          ///< The read belongs to a scan of all nodes.
  std::optional<Zxid> event;  ///< If events caused the read, the zxid of the earliest one.
};

struct Read {
  Part part;
  std::string path;
  Cause cause;
};

/// The reads of a cache that are waiting or in flight. Waiting reads of the same part and path are merged.
class ReadQueue {
 public:
  void add(const Read& read) { enter(read, ready_); }
  /// Like `add`, but `take` does not return the read until `release` has been called.
  void hold(const Read& read) { enter(read, held_); }
  void release() {
    ready_.insert(ready_.end(), held_.begin(), held_.end());
    held_.clear();
  }

  /// Returns the next read to send. Returns nothing if there is none, or if `most` reads are in flight.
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
  /// The zxid of the earliest event whose read has not finished.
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

  // These summarise the causes of all reads that are waiting or in flight.
  std::size_t for_scan_ = 0;
  std::multiset<Zxid> event_zxids_;
  std::multiset<std::string, std::less<>> event_paths_;
};

}  // namespace rookery::recipes::cache
