#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cli/bench/subtree.hpp"

namespace rookery::bench {

/// Makes the requests of a workload, and knows what their replies must say.
class Requests {
 public:
  Requests(const Plan& plan, Subtree& subtree);

  /// Sends until the connection is full, `most` requests are sent, or the workload is exhausted. `index` is the
  /// connection's position among the workload's connections.
  void send(Connection& connection, std::size_t index, std::size_t most);
  bool is_exhausted() const { return mix_ == Mix::remove && changes_ == nodes_; }

  /// Checks the body of a successful reply.
  bool is_correct(const Request& request, std::string_view body);

 private:
  static constexpr std::uint32_t multi_parts = 10;

  void send_one(Connection& connection, std::optional<std::uint32_t>& to_undo);
  void send_mixed(Connection& connection, std::optional<std::uint32_t>& to_undo);
  void send_read(Connection& connection, wire::OpCode op);
  void send_set(Connection& connection);
  void send_multi(Connection& connection, wire::OpCode op);
  void add_or_remove_watch(Connection& connection, std::optional<std::uint32_t>& to_undo);

  bool check_body(wire::Reader& reader, wire::OpCode op, std::uint32_t node);
  bool check_stat(wire::Reader& reader) const;
  bool check_names(wire::Reader& reader) const;
  bool check_created_path(wire::Reader& reader, std::uint32_t node);
  bool check_parts(wire::Reader& reader, wire::OpCode op, std::uint32_t first);

  std::uint32_t random_below(std::uint32_t bound);

  Mix mix_;
  std::uint32_t nodes_;
  Subtree& subtree_;
  ChildSet& listed_;
  ChildSet& created_;
  /// For each connection, the node that it last created or watched, and will next delete or stop watching. A session's
  /// requests run in order, so the second request need not wait for the first one's reply.
  std::vector<std::optional<std::uint32_t>> to_undo_;
  Buffer parts_;
  std::uint64_t random_ = 1;
  std::uint32_t changes_ = 0;
};

}  // namespace rookery::bench
