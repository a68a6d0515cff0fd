#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"
#include "member/state/machine.hpp"

namespace rookery::state {

namespace pb {
class NodeRecord;
}

/// Overwrites `record` with the stored form of `node`.
void fill_record(pb::NodeRecord& record, const Node& node, bool with_data = true);

/// Turns everything that has changed in a machine since the last checkpoint into records. The writer must be made
/// between two batches, and the records show the machine exactly as it was at that moment.
///
/// The machine may apply more batches meanwhile. `gather` must have returned true before the next writer is made.
class CheckpointWriter {
 public:
  CheckpointWriter(Machine& machine, RecordSet& records);
  ~CheckpointWriter();

  /// Adds about `bytes` more bytes of records. Returns true once the checkpoint is complete.
  bool gather(std::size_t bytes);

 private:
  void save_counters();
  void save_acls();
  void save_sessions();
  void save(const Node& node);
  bool copy_large_node();

  /// A node whose value is too large to be copied in one step. Such nodes are saved last.
  struct LargeNode {
    std::uint64_t id = 0;
    std::string start;  ///< The record up to the bytes of the value.
    Value data;
  };

  Machine& machine_;
  RecordSet& records_;
  std::vector<std::uint64_t> erased_;  ///< The deleted nodes whose records have yet to be erased.
  std::unique_ptr<pb::NodeRecord> scratch_;
  bool has_all_nodes_ = false;  ///< Each changed node is either saved or in `large_nodes_`.
  std::vector<LargeNode> large_nodes_;
  char* large_record_ = nullptr;  ///< Where the value of the last of those nodes goes, once its record has been added.
  std::size_t copied_bytes_ = 0;
};

/// Fills a new machine from the records of a checkpoint. The records must come ordered by table and then by id, so that
/// the ACLs come before the nodes and each parent comes before its children.
class CheckpointLoader {
 public:
  explicit CheckpointLoader(Machine& machine);
  ~CheckpointLoader();

  void load(Table table, std::uint64_t id, std::string_view value);
  /// Must follow the last `load`. If there were no records, the machine gets the nodes of a fresh ZooKeeper.
  void finish();

 private:
  void load_counters(std::string_view value);
  void load_node(std::uint64_t id, std::string_view value);

  Machine& machine_;
  std::unique_ptr<pb::NodeRecord> scratch_;
  std::uint64_t last_node_id_ = 0;
  absl::flat_hash_map<std::uint64_t, Node*> parents_;
  // The parent and the path of the last node loaded. Siblings usually follow each other, so these are often reused.
  Node* last_parent_ = nullptr;
  std::string path_;
};

}  // namespace rookery::state
