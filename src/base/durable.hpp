#pragma once

// What the code without I/O hands to the disk, and gets back at a start. The store sees only bytes.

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

/// One change to the log. Its parts take effect together, in the order of these fields.
struct LogWrite {
  std::optional<Vote> vote;
  /// Drops the entries before this index. If the log ends before it, the log is empty and goes on from there.
  std::optional<LogIndex> keep_from;
  /// Drops the entries from this index on, and puts `entries` in their place.
  std::optional<LogIndex> replace_from;
  std::vector<LogEntry> entries;
};

struct StoredLog {
  Vote vote;
  LogIndex first = 1;
  /// From `first` on. A command that the checkpoint already covers comes without its payload.
  std::vector<LogEntry> entries;
};

/// The kinds of record in a checkpoint, in the order in which they are loaded. The numbers are stored.
enum class Table : std::uint8_t { position = 1, state = 2, acls = 3, sessions = 4, nodes = 5, history_index = 6 };

/// The records that changed between two checkpoints, in any order, each at most once.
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
  /// Adds a record of `size` bytes, for the caller to fill in at once.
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

/// History is stored in blocks with rising numbers.
using BlockNumber = std::uint64_t;

struct HistoryBlock {
  BlockNumber number = 0;
  std::shared_ptr<const Buffer> bytes;
};

/// What takes the stored state from one log index to a later one. It becomes durable whole or not at all.
struct Checkpoint {
  RecordSet records;
  std::vector<HistoryBlock> new_blocks;  ///< In order, and after every block stored so far.
  BlockNumber keep_blocks_from = 0;      ///< Earlier blocks are never read again.
};

/// The records of the last durable checkpoint, pinned, however many are saved while it is read.
class SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;
  /// The next records, by table and id, until they come to `bytes`. None at the end.
  virtual RecordSet read(std::size_t bytes) = 0;
};

/// A whole checkpoint that is to replace the stored one. Without `commit` it leaves no trace.
class SnapshotWriter {
 public:
  virtual ~SnapshotWriter() = default;
  /// Records must come by table and id.
  virtual void write(Table table, std::uint64_t id, std::string_view value) = 0;
  /// Atomic and durable. Drops all stored history, and leaves the log alone. No checkpoint may be under way.
  virtual void commit() = 0;
};

}  // namespace rookery
