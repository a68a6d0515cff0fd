#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "offline/stored_node.hpp"

namespace rookery::test {

/// Makes random transactions on a few paths, and the files that ZooKeeper would write of them.
class ZooKeeperModel {
 public:
  struct Node {
    std::string data;
    std::int32_t permissions = permission::all;  ///< Of world:anyone.
    offline::StoredStat stat;
  };

  explicit ZooKeeperModel(std::uint64_t seed);

  void run(std::size_t transactions);
  std::uint64_t digest() const;
  /// Without its seal. Runs up to `fuzz` transactions before each node.
  std::string snapshot_body(std::size_t fuzz);

  std::map<std::string, Node> nodes;
  std::set<std::int64_t> sessions;
  std::vector<std::string> payloads;  ///< Of the log's entries. The first has zxid 1.

 private:
  struct Operation {
    std::int32_t type = 0;
    std::string body;

    static void fields(auto& self, auto& visit) { visit(self.type, self.body); }
  };

  Zxid zxid() const { return Zxid{static_cast<std::int64_t>(payloads.size()) + 1}; }
  std::vector<std::string> children_of(const std::string& path) const;
  Operation transact(std::int64_t session);
  Operation change_node(std::int64_t session);
  Operation create(const std::string& path, std::int64_t session);
  void remove(const std::string& path);

  std::mt19937_64 random_;
};

std::string sealed(const std::string& snapshot_body);
std::string log_file(const std::vector<std::string>& payloads);

}  // namespace rookery::test
