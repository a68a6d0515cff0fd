#pragma once

#include <functional>
#include <vector>

#include "cli/bench/pool.hpp"

namespace rookery::bench {

/// Connections that were opened together, and so have consecutive indexes in their pool.
class Group {
 public:
  /// Opens `size` connections. `send_first` sends at most `depth` requests on each, and this waits for their replies.
  Group(Pool& pool, int size, int depth, const std::function<void(Connection&)>& send_first)
      : first_(pool.connections().size()), members_(pool.open(size, depth)) {
    Traffic checked;
    for (Connection* member : members_) {
      send_first(*member);
      pool.refill_and_flush(*member, checked);
    }
    pool.run(checked, [&] { return pool.is_idle(); });
  }

  const std::vector<Connection*>& members() const { return members_; }
  std::size_t index_of(const Connection& connection) const { return connection.index() - first_; }
  bool has(const Connection& connection) const { return index_of(connection) < members_.size(); }

 private:
  std::size_t first_;
  std::vector<Connection*> members_;
};

/// Makes the connected server catch up, because the subtree may have been created through another member.
inline void send_sync(Connection& connection) { connection.send(wire::OpCode::sync, 0, std::string_view("/")); }

}  // namespace rookery::bench
