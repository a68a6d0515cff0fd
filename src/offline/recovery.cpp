#include "offline/recovery.hpp"

#include <algorithm>
#include <limits>
#include <random>

#include "member/replica/log.hpp"
#include "member/state/checkpoint.hpp"
#include "server/store/store.hpp"

namespace rookery::offline {
namespace {

class ReadOnlyDisk final : public replica::LogDisk {
 public:
  explicit ReadOnlyDisk(const store::Store& store) : store_(store) {}

  void write_log(LogWrite /*write*/) override {}
  LogEntry read_entry(LogIndex index) override { return store_.read_entry(index); }

 private:
  const store::Store& store_;
};

replica::Position load_state(const store::Store& store, state::Machine& machine) {
  replica::Position position;
  state::CheckpointLoader loader(machine);
  store.load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) {
    if (table == Table::position) {
      position = replica::Position::decode(value);
    } else if (table != Table::history_index) {
      loader.load(table, id, value);
    }
  });
  loader.finish();
  return position;
}

void apply(const LogEntry& entry, state::Machine& machine) {
  state::Batch batch(entry);
  const bool is_admitted = machine.admit(batch);
  if (!is_admitted) return;
  for (Buffer reply; !batch.at_end(); reply.clear()) machine.execute(batch, batch.next(), reply);
}

replica::Position founding_position(const store::Store& store, LogEnd end, MemberId self) {
  std::random_device source;
  const std::uint64_t ensemble = std::uniform_int_distribution<std::uint64_t>(1)(source);
  // The term is above that of every stored entry, including obsolete entries that a snapshot has replaced. So no stored
  // entry can be mistaken for the continuation of this position.
  const Term term = std::max(end.term, store.load_log(end.index).vote.term) + 1;
  // The index is at least 2. libraft assumes that entry 1 is in its log, so it never sends a snapshot at index 1.
  const LogIndex index = std::max<LogIndex>(end.index + 1, 2);
  return {.index = index,
          .term = term,
          .membership_index = index,
          .membership = {ensemble, {{store.id(), self, true}}},
          .replaces_log = true};
}

}  // namespace

LogEnd replay(const store::Store& store, state::Machine& machine) {
  const replica::Position checkpoint = load_state(store, machine);
  ReadOnlyDisk disk(store);
  // replica::Log works out which stored entries continue from the checkpoint, and which a snapshot has made obsolete.
  const replica::Log log(store.load_log(checkpoint.index), checkpoint, disk, {}, {});
  for (LogIndex index = checkpoint.index + 1; index <= log.last(); ++index) {
    if (log.peek(index).kind == EntryKind::command) apply(log.read(index), machine);
  }
  return {log.term_at(log.last()), log.last(), log.membership().is_only_voter(store.id())};
}

void start_new_ensemble(store::Store& store, state::Machine& machine, LogEnd end, MemberId self) {
  Checkpoint checkpoint;
  checkpoint.records.put(Table::position, 0, founding_position(store, end, self).encode());
  state::CheckpointWriter writer(machine, checkpoint.records);
  while (!writer.gather(std::numeric_limits<std::uint32_t>::max())) continue;
  store.save(std::move(checkpoint));
}

void make_store(const store::Location& location, MemberId self, const std::function<void(const WriteRecord&)>& fill) {
  const store::Store made(location, [&](store::Store& store) {
    const std::unique_ptr<SnapshotWriter> writer = store.write_snapshot();
    replica::Position position = founding_position(store, {}, self);
    position.awaits_majority = true;
    writer->write(Table::position, 0, position.encode());
    fill(std::bind_front(&SnapshotWriter::write, writer.get()));
    writer->commit();
  });
}

}  // namespace rookery::offline
