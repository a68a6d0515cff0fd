#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <string_view>

#include "member/state/node.hpp"

namespace rookery::state {

/// Reads the number for `key` from text such as "count=-1,bytes=-1=;countHardLimit=2". Returns -1, which means no
/// limit, if the key is missing or its number is malformed.
std::int64_t quota_figure(std::string_view text, std::string_view key);

/// The numbers in a quota's limits node or usage node, each as `quota_figure` reads it.
struct QuotaFigures {
  std::int64_t count = -1;
  std::int64_t bytes = -1;
  std::int64_t count_hard_limit = -1;
  std::int64_t byte_hard_limit = -1;

  static QuotaFigures parse(std::string_view text);
};

/// Remembers the figures of the quota nodes that hold long texts. A client can write a megabyte into such a node, and
/// every write under the quota would otherwise parse that megabyte again.
class QuotaFiguresCache {
 public:
  QuotaFigures of(const Node& node);
  /// Must be called before a node is freed.
  void forget(const Node& node) {
    if (!by_node_id_.empty()) by_node_id_.erase(node.id);
  }

 private:
  /// The mzxid and the version together identify a text. Only the server's own updates of a usage node change neither,
  /// and those write short texts, which are not cached.
  struct Entry {
    Zxid mzxid{};
    std::int32_t version = 0;
    QuotaFigures figures;
  };

  absl::btree_map<std::uint64_t, Entry> by_node_id_;
};

}  // namespace rookery::state
