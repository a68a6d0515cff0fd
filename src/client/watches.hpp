#pragma once

// Tracks which Watch handles wait on which paths, and which watches must be restored or removed on the server. It does
// no I/O. All paths here include the chroot.

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/address.hpp"
#include "client/mailbox.hpp"
#include "rookery/watch.hpp"
#include "wire/records.hpp"

namespace rookery::client {

using WatchBox = Mailbox<Event>;

std::shared_ptr<WatchBox> make_watch_box(std::shared_ptr<Loop> loop, std::size_t max_events);

/// Identifies one watch on the server. Any number of Watch handles can share it.
struct WatchKey {
  wire::WatchKind kind{};
  std::string path;  ///< Empty for a WatchPredecessor request in flight, because the server chooses the node.

  auto operator<=>(const WatchKey&) const = default;
};

class WatchTable {
 public:
  explicit WatchTable(Chroot chroot) : chroot_(std::move(chroot)) {}

  /// Call `asked` when a request that may set `key` is sent, and `answered` when its reply arrives.
  void asked(const WatchKey& key) { ++in_flight_[key]; }
  void answered(const WatchKey& key);

  /// Records that the server has set `key` for `box`. If `box` is null or has ended, the watch is removed from the
  /// server again, unless another handle uses it.
  void add(const WatchKey& key, const std::shared_ptr<WatchBox>& box, bool node_is_missing);
  void cancel(const std::shared_ptr<WatchBox>& box);

  void fire(const wire::WatchEvent& event, Zxid zxid, Generation generation);
  /// Forgets every watch, and pushes `reason` to each handle that had one.
  void end_all(Error reason, Generation generation);
  void disconnect();

  /// Returns the watches that no handle uses any more, and that can safely be removed from the server now.
  std::vector<WatchKey> take_removals();
  /// Returns the set_watches requests that restore every watch. Each has at most `max_bytes`, unless it holds only one
  /// path.
  std::vector<std::string> restoring_requests(Zxid since, std::size_t max_bytes) const;

 private:
  struct Entry {
    std::set<std::shared_ptr<WatchBox>> boxes;
    bool node_is_missing = false;
  };

  void collect(const WatchKey& key, std::vector<std::shared_ptr<WatchBox>>& boxes);

  Chroot chroot_;
  std::map<WatchKey, Entry> entries_;
  std::unordered_map<std::shared_ptr<WatchBox>, std::set<WatchKey>> keys_of_;
  std::map<WatchKey, std::size_t> in_flight_;
  /// Watches that the server still has, but that no handle uses.
  std::set<WatchKey> unwanted_;
};

}  // namespace rookery::client
