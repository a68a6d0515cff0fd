#include "support/memory_disk.hpp"

#include <algorithm>
#include <set>

#include "base/check.hpp"

namespace rookery::test {

class MemoryDisk::Reader final : public SnapshotReader {
 public:
  explicit Reader(Records records) : left_(std::move(records)) {}

  RecordSet read(std::size_t bytes) override {
    constexpr std::size_t most_records = 16;  // So that even a small tree takes several chunks.
    RecordSet chunk;
    for (; !left_.empty() && chunk.bytes() < bytes && chunk.records().size() < most_records;
         left_.erase(left_.begin())) {
      const auto& [key, value] = *left_.begin();
      chunk.put(key.first, key.second, value);
    }
    return chunk;
  }

 private:
  Records left_;
};

class MemoryDisk::Writer final : public SnapshotWriter {
 public:
  explicit Writer(MemoryDisk& disk) : disk_(disk) {}

  void write(Table table, std::uint64_t id, std::string_view value) override {
    ROOKERY_CHECK(records_.empty() || records_.rbegin()->first < std::pair(table, id));
    records_[{table, id}] = value;
  }
  void commit() override {
    ROOKERY_CHECK(!disk_.saving_);
    disk_.records_ = std::move(records_);
    disk_.blocks_.clear();
  }

 private:
  MemoryDisk& disk_;
  Records records_;
};

std::unique_ptr<SnapshotReader> MemoryDisk::read_snapshot() const { return std::make_unique<Reader>(records_); }
std::unique_ptr<SnapshotWriter> MemoryDisk::write_snapshot() { return std::make_unique<Writer>(*this); }

void MemoryDisk::load_checkpoint(const member::Host::VisitRecord& visit) const {
  for (const auto& [key, value] : records_) visit(key.first, key.second, value);
}

StoredLog MemoryDisk::load_log(LogIndex checkpointed) const {
  StoredLog log{vote_, first_, {entries_.begin(), entries_.end()}};
  for (LogIndex index = first_; index <= std::min(checkpointed, last_index()); ++index) {
    LogEntry& entry = log.entries[index - first_];
    if (entry.kind == EntryKind::command) entry.payload.reset();
  }
  return log;
}

Buffer MemoryDisk::read_block(BlockNumber number) const {
  ++blocks_read_;
  Buffer block;
  block.append(blocks_.at(number));
  return block;
}

void MemoryDisk::begin_save(Checkpoint checkpoint) {
  ROOKERY_CHECK(!saving_);
  saving_ = std::move(checkpoint);
}

std::size_t MemoryDisk::finish_log_writes(std::size_t most) {
  const std::size_t count = std::min(most, log_writes_.size());
  for (std::size_t done = 0; done < count; ++done, log_writes_.pop_front()) apply(log_writes_.front());
  return count;
}

void MemoryDisk::apply(const LogWrite& write) {
  vote_ = write.vote.value_or(vote_);
  if (write.keep_from && *write.keep_from > first_) {
    for (; first_ < *write.keep_from && !entries_.empty(); ++first_) entries_.pop_front();
    first_ = *write.keep_from;
  }
  if (!write.replace_from) return ROOKERY_CHECK(write.entries.empty());
  ROOKERY_CHECK(*write.replace_from >= first_ && *write.replace_from <= last_index() + 1);
  entries_.resize(*write.replace_from - first_);
  entries_.insert(entries_.end(), write.entries.begin(), write.entries.end());
}

void MemoryDisk::finish_save() {
  ROOKERY_CHECK(saving_.has_value());
  std::set<std::pair<Table, std::uint64_t>> seen;
  for (const RecordSet::Record& record : saving_->records.records()) {
    const std::pair key(record.table, record.id);
    ROOKERY_CHECK(seen.insert(key).second);
    if (record.erased) {
      records_.erase(key);
    } else {
      records_[key] = saving_->records.value(record);
    }
  }
  for (const HistoryBlock& block : saving_->new_blocks) {
    ROOKERY_CHECK(blocks_.empty() || block.number > blocks_.rbegin()->first);
    blocks_[block.number] = block.bytes->view();
  }
  blocks_.erase(blocks_.begin(), blocks_.lower_bound(saving_->keep_blocks_from));
  saving_.reset();
  ++checkpoints_saved_;
}

void MemoryDisk::crash() {
  log_writes_.clear();
  saving_.reset();
}

}  // namespace rookery::test
