#pragma once

// The types that pass between a member, which does no I/O, and its store: what the member asks to have written, and
// what it is given back at startup. The store treats payloads and records as opaque bytes.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"

namespace rookery {

using MemberId = std::uint64_t;
using Term = std::uint64_t;
using LogIndex = std::uint64_t;

/// The current term and the vote cast in it, which Raft must keep across restarts.
struct Vote {
  Term term = 0;
  MemberId voted_for = 0;

  bool operator==(const Vote&) const = default;
};

enum class EntryKind : std::uint8_t { command = 1, barrier = 2, membership = 3 };

struct LogEntry {
  Term term = 0;
  EntryKind kind = EntryKind::command;
  std::shared_ptr<const std::string> payload;
};

/// One atomic change to the Raft log. Its parts are applied in the order of these fields.
struct LogWrite {
  std::optional<Vote> vote;
  /// Drops the entries before this index. If the log ends before this index, the log becomes empty and its next entry
  /// gets this index.
  std::optional<LogIndex> keep_from;
  /// Drops the entries from this index on, and puts `entries` in their place.
  std::optional<LogIndex> replace_from;
  std::vector<LogEntry> entries;
};

/// The Raft log as it is loaded at startup.
struct StoredLog {
  Vote vote;
  LogIndex first = 1;
  /// The entries from index `first` on. A command that the checkpoint already covers is loaded without its payload.
  std::vector<LogEntry> entries;
};

/// The kinds of record in a checkpoint, in the order in which they are loaded. The numbers are part of the stored
/// format, so they must not change.
enum class Table : std::uint8_t { position = 1, state = 2, acls = 3, sessions = 4, nodes = 5, history_index = 6 };

/// The records that changed between two checkpoints. They may be in any order, and each appears at most once.
class RecordSet {
 public:
  struct Record {
    Table table;
    bool erased;
    std::uint32_t size;
    std::uint64_t id;
    std::size_t offset;
  };

  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }
  /// Adds a record of `size` bytes and returns where its value starts. The caller must fill the value in before it adds
  /// another record, which may move the bytes.
  char* put(Table table, std::uint64_t id, std::size_t size) {
    records_.push_back({table, false, static_cast<std::uint32_t>(size), id, bytes_.size()});
    return bytes_.extend(size);
  }
  void put(Table table, std::uint64_t id, std::string_view value) {
    value.copy(put(table, id, value.size()), value.size());
  }
  void erase(Table table, std::uint64_t id) { records_.push_back({table, true, 0, id, 0}); }

  std::vector<Record>& records() { return records_; }
  std::string_view value(const Record& record) const { return bytes_.view().substr(record.offset, record.size); }
  std::size_t bytes() const { return bytes_.size(); }

 private:
  std::vector<Record> records_;
  Buffer bytes_;
};

/// The history of changes is stored in blocks. A later block has a higher number.
using BlockNumber = std::uint64_t;

struct HistoryBlock {
  BlockNumber number = 0;
  std::shared_ptr<const Buffer> bytes;
};

/// The changes that move the stored state from one log index to a later one. The store writes them atomically.
struct Checkpoint {
  RecordSet records;
  /// In ascending order. Their numbers are higher than that of any block already stored.
  std::vector<HistoryBlock> new_blocks;
  BlockNumber keep_blocks_from = 0;  ///< Blocks with lower numbers are never read again.
};

/// Reads the records of the last durable checkpoint. The reader pins that checkpoint, so it is not affected by
/// checkpoints that are saved later.
class SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;
  /// Returns the next records, ordered by table and id, stopping once they add up to `bytes`. Returns an empty set at
  /// the end.
  virtual RecordSet read(std::size_t bytes) = 0;
};

/// Writes a complete checkpoint that will replace the stored one. If the writer is destroyed without `commit`, the
/// store is unchanged.
class SnapshotWriter {
 public:
  virtual ~SnapshotWriter() = default;
  /// Records must be written in order of table and then id.
  virtual void write(Table table, std::uint64_t id, std::string_view value) = 0;
  /// Replaces the stored checkpoint, atomically and durably. This drops all stored history and does not touch the log.
  /// The caller must make sure that no other checkpoint is being saved.
  virtual void commit() = 0;
};

}  // namespace rookery
