#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/bench/pool.hpp"

namespace rookery::bench {

/// The children of one node. Their names end in numbers of a fixed width.
class ChildSet {
 public:
  /// The names that the benchmark chooses end in 8 hex digits. A server gives sequential nodes 10 decimal digits.
  enum class Digits { hex = 8, sequence = 10 };

  ChildSet(std::string parent, std::size_t name_bytes, Digits digits = Digits::hex);

  std::string_view parent() const { return parent_; }
  std::size_t name_bytes() const { return path_.size() - parent_.size() - 1; }
  /// A child's path up to its number.
  std::string_view prefix() const { return {path_.data(), path_.size() - static_cast<std::size_t>(digits_)}; }
  /// Returns the path of the child with this number. The view is valid until the next call.
  std::string_view path(std::uint32_t number);

  std::uint32_t size = 0;  ///< The children numbered below this may exist.

 private:
  std::string parent_;
  std::string path_;
  Digits digits_;
};

/// The nodes of one run, below a root with a random name, and the values that go into them.
class Subtree {
 public:
  explicit Subtree(const Plan& plan);

  const std::string& root() const { return root_; }
  /// Whether the server holds nodes of this run.
  bool exists() const { return exists_; }

  /// Returns random bytes that depend only on `number`. Each node in `data` is created with the value for its own
  /// number.
  std::string_view value(std::uint32_t number) const {
    return {random_bytes_.data() + (std::size_t{number} * value_bytes_ & (value_cycle_bytes - 1)), value_bytes_};
  }

  wire::AclList acl() const { return wire::AclList(acl_); }

  /// Returns a request that creates a node with `value(number)` as its data.
  wire::CreateRequest creation(std::string_view path, std::uint32_t number,
                               CreateMode mode = CreateMode::persistent) const {
    return {path, value(number), acl(), mode};
  }
  /// Sends a request that creates the next node of `children`.
  void create_child(Connection& connection, ChildSet& children) const;

  void make(Pool& pool, Connection& connection);
  void remove(Pool& pool, Connection& connection);

 private:
  /// Values repeat after 4 MiB. That is far more than a store compresses at once, so compression gains nothing.
  static constexpr std::size_t value_cycle_bytes = 4 << 20;

  void create_children(Pool& pool, Connection& connection, ChildSet& children, std::uint32_t size) const;
  /// Returns the nodes between the root and the four child sets, from the top down. The root is not included.
  std::vector<std::string_view> ancestors() const;

  const Plan& plan_;
  std::size_t value_bytes_;
  std::string random_bytes_;
  std::string acl_;
  std::string root_;
  std::string base_;  ///< The grandparent of the nodes in the four child sets.
  bool exists_ = false;

 public:
  ChildSet data;     ///< Created before the run, to be read and set. The create workloads add to it.
  ChildSet listed;   ///< Created before the run, to be listed by the mixed workload.
  ChildSet created;  ///< Made and deleted by the load itself.
  ChildSet queued;   ///< Sequential nodes.
};

}  // namespace rookery::bench
