#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "member/state/machine.hpp"

namespace rookery::state {

namespace pb {
class NodeRecord;
}

/// Turns what has changed in a machine into records, exactly as it stood when this was made, between two batches.
/// The machine may go on meanwhile, but `gather` must have finished before the next writer is made.
class CheckpointWriter {
 public:
  CheckpointWriter(Machine& machine, RecordSet& records);
  ~CheckpointWriter();

  /// Does one slice of the work. True once the records are whole.
  bool gather(std::size_t bytes);

 private:
  void save_counters();
  void save_acls();
  void save_sessions();
  void save(const Node& node);

  Machine& machine_;
  RecordSet& records_;
  std::unique_ptr<pb::NodeRecord> scratch_;
};

/// Fills a new machine from the records of a checkpoint, which come by table and then by id.
class CheckpointLoader {
 public:
  explicit CheckpointLoader(Machine& machine);
  ~CheckpointLoader();

  void load(Table table, std::uint64_t id, std::string_view value);
  /// If there were no records, the machine starts as a fresh ZooKeeper does.
  void finish();

 private:
  void load_counters(std::string_view value);
  void load_node(std::uint64_t id, std::string_view value);

  Machine& machine_;
  std::unique_ptr<pb::NodeRecord> scratch_;
  std::uint64_t last_node_id_ = 0;
  absl::flat_hash_map<std::uint64_t, Node*> parents_;
  Node* last_parent_ = nullptr;  ///< Siblings mostly come together, and share the start of `path_`.
  std::string path_;
};

}  // namespace rookery::state
