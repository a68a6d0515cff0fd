#include "server/store/store.hpp"

#include <rocksdb/env.h>

#include "server/store/folders.hpp"
#include "server/store/log_db.hpp"
#include "server/store/state_db.hpp"
#include "server/store/table_file.hpp"

namespace rookery::store {

struct Store::Parts {
  Parts(const Location& location, Purpose purpose)
      : env(with_direct_tables(*keeping_files_after_failure(location.env, first_failure))),
        files(*env),
        folders(files, location, purpose),
        log(files, folders, first_failure),
        state(files, folders, first_failure) {}

  FirstFailure first_failure;
  std::unique_ptr<rocksdb::Env> env;
  Files files;
  Folders folders;
  LogDb log;
  StateDb state;
};

void check_location(const Location& location, Purpose purpose) {
  Folders::check(Files(*rocksdb::Env::Default()), location, purpose);
}

Store::Store(const Location& location, Purpose purpose) : parts_(std::make_unique<Parts>(location, purpose)) {}

Store::Store(const Location& location) : Store(location, Purpose::open) { parts_->folders.finish(); }

Store::Store(const Location& location, const std::function<void(Store&)>& fill) : Store(location, Purpose::fill) {
  fill(*this);
  parts_->folders.finish();
}

Store::~Store() = default;

std::unique_ptr<const Store> Store::open_to_read(const Location& location) {
  return std::unique_ptr<const Store>(new Store(location, Purpose::read));
}

std::uint64_t Store::id() const { return parts_->folders.store_id(); }

void Store::load_checkpoint(const std::function<void(Table, std::uint64_t, std::string_view)>& visit) const {
  parts_->first_failure.guard([&] { parts_->state.load(visit); });
}

StoredLog Store::load_log(LogIndex checkpointed) const {
  return parts_->first_failure.guard([&] { return parts_->log.load(checkpointed); });
}

LogEntry Store::read_entry(LogIndex index) const {
  return parts_->first_failure.guard([&] { return parts_->log.read(index); });
}

Buffer Store::read_block(BlockNumber number) const {
  return parts_->first_failure.guard([&] { return parts_->state.read_block(number); });
}

void Store::write_log(std::span<const LogWrite> writes) {
  parts_->first_failure.throw_if_failed();
  parts_->first_failure.guard([&] { parts_->log.write(writes); });
}

void Store::save(Checkpoint checkpoint) {
  parts_->first_failure.throw_if_failed();
  parts_->first_failure.guard([&] { parts_->state.save(checkpoint); });
}

std::unique_ptr<SnapshotReader> Store::read_snapshot() const { return parts_->state.read_snapshot(); }

std::unique_ptr<SnapshotWriter> Store::write_snapshot() {
  parts_->first_failure.throw_if_failed();
  return parts_->first_failure.guard([&] { return parts_->state.write_snapshot(); });
}

std::uint64_t Store::data_bytes() const { return parts_->files.bytes_in(database_in(parts_->folders.state())); }

std::uint64_t Store::log_bytes() const { return parts_->files.bytes_in(database_in(parts_->folders.log())); }

}  // namespace rookery::store
