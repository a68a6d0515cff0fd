#include "replica/driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/check.hpp"
#include "replica/libraft.hpp"

namespace rookery::replica {
namespace {

constexpr const char* no_address = "";

/// The caller owns the result, or hands it to libraft.
raft_configuration decode_membership(const std::string& encoded) {
  raft_configuration configuration{};
  const raft_buffer buffer{const_cast<char*>(encoded.data()), encoded.size()};
  ROOKERY_CHECK(raft_configuration_decode(&buffer, &configuration) == 0);
  return configuration;
}

std::string sole_voter(MemberId member) {
  raft_configuration configuration{};
  raft_buffer buffer{};
  ROOKERY_CHECK(raft_configuration_add(&configuration, member, no_address, RAFT_VOTER) == 0);
  ROOKERY_CHECK(raft_configuration_encode(&configuration, &buffer) == 0);
  std::string encoded(static_cast<const char*>(buffer.base), buffer.len);
  raft_free(buffer.base);
  raft_configuration_close(&configuration);
  return encoded;
}

raft_snapshot_metadata to_raft(const Position& position) {
  return {position.index, position.term, decode_membership(position.membership), position.membership_index};
}

/// libraft only reads the payload, and only wants `batch` not to be null.
raft_entry to_raft(LogEntry& entry) {
  raft_buffer payload{};
  if (entry.payload) payload = {const_cast<char*>(entry.payload->data()), entry.payload->size()};
  return {entry.term, static_cast<raft_entry_type>(entry.kind), payload, &entry};
}

}  // namespace

Driver::Driver(MemberId self, StoredLog log, Position checkpoint, WriteLog write_log, Instant now)
    : self_(self),
      write_log_(std::move(write_log)),
      raft_(std::make_unique<raft>()),
      vote_(log.vote),
      first_(log.first),
      entries_(std::make_move_iterator(log.entries.begin()), std::make_move_iterator(log.entries.end())),
      committed_(checkpoint.index),
      applied_(std::move(checkpoint)) {
  if (last_index() == 0 && applied_.index == 0) found();
  check_log_fits();
  // A sole voter elects itself without a new term. After a crash, one index and term could then name two entries.
  vote_ = {vote_.term + 1, self_};
  write({.vote = vote_});
  start(now);
}

Driver::~Driver() { raft_close(raft_.get(), nullptr); }

bool Driver::is_leader() const { return raft_state(raft_.get()) == RAFT_LEADER; }

void Driver::found() {
  vote_.term = 1;
  entries_.push_back({1, EntryKind::membership, std::make_shared<const std::string>(sole_voter(self_))});
  write({.vote = vote_, .replace_from = 1, .entries = {entries_.front()}});
}

void Driver::check_log_fits() {
  if (first_ > applied_.index + 1 || last_index() < applied_.index) {
    throw Failure(
        fmt::format("the log holds entries {} to {}, which do not go on from the checkpoint at {}: restore "
                    "dataDir and dataLogDir from the same backup",
                    first_, last_index(), applied_.index));
  }
  raft_configuration members = decode_membership(applied_.index > 0 ? applied_.membership : *at(1).payload);
  const MemberId owner = members.servers[0].id;
  raft_configuration_close(&members);
  if (owner != self_) {
    throw Failure(fmt::format("the data belongs to member {}, but this is member {}: put {} in the file myid", owner,
                              self_, owner));
  }
}

void Driver::start(Instant now) {
  ROOKERY_CHECK(raft_init(raft_.get(), nullptr, nullptr, self_, no_address) == 0);
  raft_->tracer = nullptr;  // The default one formats every message, even to print nothing.

  std::vector<raft_entry> entries;
  entries.reserve(entries_.size());
  for (LogEntry& entry : entries_) entries.push_back(to_raft(entry));
  raft_snapshot_metadata snapshot = applied_.index > 0 ? to_raft(applied_) : raft_snapshot_metadata{};
  raft_event event{.type = RAFT_START};
  event.start = {vote_.term, vote_.voted_for, applied_.index > 0 ? &snapshot : nullptr,
                 first_,     entries.data(),  static_cast<unsigned>(entries.size())};
  durable_ = last_index();
  step(event, now);
}

void Driver::submit(std::shared_ptr<const std::string> payload, Instant now) {
  entries_.push_back({vote_.term, EntryKind::command, std::move(payload)});
  write({.replace_from = last_index(), .entries = {entries_.back()}});
  raft_entry entry = to_raft(entries_.back());
  raft_event event{.type = RAFT_SUBMIT};
  event.submit = {&entry, 1};
  step(event, now);
}

void Driver::log_written(std::size_t writes, Instant now) {
  const LogIndex durable = writing_.at(writes - 1);
  writing_.erase(writing_.begin(), writing_.begin() + static_cast<std::ptrdiff_t>(writes));
  if (durable <= durable_) return;
  durable_ = durable;
  raft_event event{.type = RAFT_PERSISTED_ENTRIES};
  event.persisted_entries.index = durable;
  step(event, now);
}

std::optional<LogEntry> Driver::take_committed(Instant now) {
  LogEntry& entry = at(++applied_.index);
  applied_.term = entry.term;
  if (entry.kind == EntryKind::command) return LogEntry{entry.term, entry.kind, std::move(entry.payload)};
  if (entry.kind == EntryKind::membership) {
    applied_.membership_index = applied_.index;
    applied_.membership = *entry.payload;
    raft_event event{.type = RAFT_CONFIGURATION};
    event.configuration = {applied_.index, decode_membership(applied_.membership)};
    step(event, now);
  }
  return std::nullopt;
}

void Driver::compact(const Position& position, Instant now) {
  if (position.index < first_) return;
  raft_event event{.type = RAFT_SNAPSHOT};
  event.snapshot = {to_raft(position), 0};
  step(event, now);
  for (; first_ <= position.index; ++first_) entries_.pop_front();
  write({.keep_from = first_});
}

void Driver::step(raft_event& event, Instant now) {
  event.time = std::chrono::duration_cast<Millis>(now.time_since_epoch()).count();
  raft_update update{};
  ROOKERY_CHECK(raft_step(raft_.get(), &event, &update) == 0);

  // The only entry that libraft makes by itself is a new leader's barrier.
  if ((update.flags & (RAFT_UPDATE_ENTRIES)) != 0 && event.type != RAFT_SUBMIT) {
    const raft_entry& barrier = update.entries.batch[0];
    entries_.push_back(
        {barrier.term, EntryKind::barrier,
         std::make_shared<const std::string>(static_cast<const char*>(barrier.buf.base), barrier.buf.len)});
    raft_free(barrier.batch);
    write({.replace_from = last_index(), .entries = {entries_.back()}});
  }
  // Debian's build has no assertions, so misuse would go unnoticed.
  ROOKERY_CHECK(raft_last_index(raft_.get()) == last_index() && raft_current_term(raft_.get()) == vote_.term);
  committed_ = std::max<LogIndex>(committed_, raft_commit_index(raft_.get()));
}

void Driver::write(LogWrite write) {
  writing_.push_back(last_index());
  write_log_(std::move(write));
}

}  // namespace rookery::replica
