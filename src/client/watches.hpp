#pragma once

// Which Watch waits for what, and what the server must be told about it. No I/O. Paths are the server's.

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

/// One watch, as the server has it: any number of handles share it.
struct WatchKey {
  wire::WatchKind kind{};
  std::string path;  ///< Empty while a request lets the server choose it.

  auto operator<=>(const WatchKey&) const = default;
};

class WatchTable {
 public:
  explicit WatchTable(Chroot chroot) : chroot_(std::move(chroot)) {}

  /// A request that may set `key` was sent; `answered` follows, unless the connection ends.
  void asked(const WatchKey& key) { ++in_flight_[key]; }
  void answered(const WatchKey& key);

  /// The server has set `key`. Without a `box`, nobody wants it any more.
  void add(const WatchKey& key, const std::shared_ptr<WatchBox>& box, bool node_is_missing);
  void cancel(const std::shared_ptr<WatchBox>& box);

  void fire(const wire::WatchEvent& event, Zxid zxid, Generation generation);
  /// Forgets every watch, and tells those who had one.
  void end_all(Error reason, Generation generation);
  void disconnect();

  /// The watches that nobody wants, and that can be removed from the server now.
  std::vector<WatchKey> take_removals();
  /// Requests that set every watch again, each of at most `max_bytes` unless it holds one path.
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
  std::set<WatchKey> unwanted_;
};

}  // namespace rookery::client
