#pragma once

#include <functional>
#include <vector>

#include "cli/bench/pool.hpp"

namespace rookery::bench {

/// Connections that were opened together, and so are neighbours in their pool.
class Group {
 public:
  /// `greet` sends the requests that each starts with, no more than `depth`.
  Group(Pool& pool, int size, int depth, const std::function<void(Connection&)>& greet)
      : first_(pool.connections().size()), members_(pool.open(size, depth)) {
    Traffic checked;
    for (Connection* member : members_) {
      greet(*member);
      pool.prompt(*member, checked);
    }
    pool.run(checked, [&] { return pool.is_idle(); });
  }

  const std::vector<Connection*>& members() const { return members_; }
  std::size_t place_of(const Connection& connection) const { return connection.index() - first_; }
  bool has(const Connection& connection) const { return place_of(connection) < members_.size(); }

 private:
  std::size_t first_;
  std::vector<Connection*> members_;
};

/// Makes a follower catch up with the subtree, which another member may have made.
inline void send_sync(Connection& connection) { connection.send(wire::OpCode::sync, 0, std::string_view("/")); }

}  // namespace rookery::bench
