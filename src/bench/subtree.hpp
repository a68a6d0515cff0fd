#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "bench/pool.hpp"

namespace rookery::bench {

/// The children of one node, named by numbers of one width.
class Family {
 public:
  Family(std::string parent, std::size_t name_bytes);

  std::string_view parent() const { return parent_; }
  /// Valid until the next call.
  std::string_view path(std::uint32_t number);

  std::uint32_t size = 0;  ///< The children numbered below this may exist.

 private:
  std::string parent_;
  std::string path_;
};

/// The nodes of one run, below a root with a random name, and the values that go into them.
class Subtree {
 public:
  static constexpr std::uint32_t listed_children = 100;
  static constexpr std::size_t listed_name_bytes = 50;

  explicit Subtree(const Plan& plan);

  const std::string& root() const { return root_; }
  /// Whether the server holds nodes of this run.
  bool exists() const { return exists_; }

  /// Random bytes. A node of `data` starts with the value of its number.
  std::string_view value(std::uint32_t number) const {
    return {noise_.data() + (std::size_t{number} * value_bytes_ & (noise_cycle - 1)), value_bytes_};
  }

  /// Asks for the next child of `family`.
  void create_child(Connection& connection, Family& family);

  void make(Pool& pool, Connection& connection);
  void remove(Pool& pool, Connection& connection);

 private:
  /// Far more than a store compresses at once.
  static constexpr std::size_t noise_cycle = 4 << 20;

  void create(Connection& connection, std::uint32_t number, std::string_view path, std::string_view bytes);

  const Plan& plan_;
  std::size_t value_bytes_;
  std::string noise_;
  std::string acl_;
  std::string root_;
  bool exists_ = false;

 public:
  Family data;     ///< Made beforehand, to be read and set.
  Family listed;   ///< Made beforehand, to be listed.
  Family created;  ///< Made by the load itself.
};

}  // namespace rookery::bench
