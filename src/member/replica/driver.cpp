#include "member/replica/driver.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "member/replica/libraft.hpp"
#include "member/replica/raft_messages.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

/// libraft's own bound on the entries that one follower has been sent and has not acknowledged.
constexpr unsigned libraft_entries_in_flight = 64;
constexpr LogIndex max_uncommitted_entries = 48;
static_assert(max_uncommitted_entries < libraft_entries_in_flight,
              "Past its own bound, libraft sends a new follower an empty AppendEntries for each submit.");
static_assert(max_uncommitted_entries > 7 * limits::batches_in_flight,
              "The leader must have room for all the batches that seven members can have in flight.");

/// The followers can commit entries without the leader's disk, so `max_uncommitted_entries` does not bound the writes
/// that queue up for that disk.
constexpr std::size_t max_queued_writes = 256;
/// Bounds the messages that wait for a hung disk. Further messages are dropped, which Raft tolerates.
constexpr std::size_t max_blocked_messages = 256;
/// Bounds the entries that a follower has been sent and has not yet synced, since the follower holds them in memory.
constexpr std::size_t max_bytes_in_flight = 32 * limits::mib;
/// One step sends a follower at most this many entries, because the small ones are copied into the messages.
constexpr LogIndex max_entries_per_step = 256;

/// After libraft has asked for a snapshot to be sent, it may ignore the follower's replies for this long. The follower
/// installs the snapshot without libraft, so the timeout is short, and libraft then probes the follower again.
constexpr Millis install_snapshot_timeout = 300ms;
/// An early campaign sets libraft's election timeout to this value. libraft divides by the value, so 0 is not possible.
constexpr Millis early_election_timeout = 1ms;
/// libraft draws the real timeout from 1 to 2 times the setting, and counts it from the leader's last message. An early
/// campaign that came sooner than this after that message could find the timer still running.
constexpr Millis early_campaign_delay = 2 * early_election_timeout;
/// The longest that a candidate waits for the voters' disks, on top of the election timeout.
constexpr Millis max_wait_for_slow_votes = 6s;
/// After this process was paused, the other members get this long to be heard again.
constexpr Millis pause_grace = 300ms;
static_assert(pause_grace > heartbeat_interval);

unsigned in_ms(Millis time) { return static_cast<unsigned>(time.count()); }

/// libraft takes ownership of the configuration in the result.
raft_snapshot_metadata to_metadata(const Position& position) {
  return {position.index, position.term, decode_configuration(position.membership.encode()), position.membership_index};
}

bool is_same(const raft_configuration& configuration, const Membership& membership) {
  return std::ranges::equal(std::span(configuration.servers, configuration.n), membership.members,
                            [](const raft_server& server, const RaftMember& member) {
                              return server.id == member.disk && (server.role == RAFT_VOTER) == member.is_voter;
                            });
}

bool is_membership_change(const LogEntry& entry) { return entry.kind == EntryKind::membership; }

/// Moves the payloads out of the message.
std::vector<LogEntry> take_entries(pb::Raft& message) {
  std::vector<LogEntry> entries;
  for (pb::Raft::Entry& entry : *message.mutable_entries()) {
    entries.push_back({entry.term(), static_cast<EntryKind>(entry.kind()),
                       std::make_shared<const std::string>(std::move(*entry.mutable_payload()))});
  }
  return entries;
}

/// Sets Raft's prevLogIndex and prevLogTerm in an AppendEntries.
void set_previous_entry(pb::Raft& message, LogIndex index, Term term) {
  message.set_index(index);
  message.set_log_term(term);
}

/// Small payloads are copied into an AppendEntries. A large one is sent by reference, and so must be the last.
bool is_small(const LogEntry& entry) { return entry.payload->size() < min_attachment_bytes; }

/// Adds the entry to an AppendEntries, with its payload only if that is small.
void add_entry(pb::Raft& message, const LogEntry& entry) {
  pb::Raft::Entry& added = *message.add_entries();
  added.set_term(entry.term);
  added.set_kind(static_cast<std::uint32_t>(entry.kind));
  if (is_small(entry)) added.set_payload(*entry.payload);
}

}  // namespace

// Starting.

Driver::Driver(Options options, StoredLog log, Position checkpoint, LogDisk& disk, BackgroundJobs& jobs,
               Transport& transport, Instant now)
    : self_(options.self),
      seed_(options.seed),
      safeguards_(options.safeguards),
      jobs_(jobs),
      transport_(transport),
      log_(std::move(log), std::move(checkpoint), disk, safeguards_, now),
      reader_(log_, disk, jobs, [this](DiskId consumer) { send_new_entries(consumer); }),
      committed_(log_.checkpoint().index),
      applied_(log_.checkpoint()) {
  start(now);
}

Driver::~Driver() { raft_close(raft_.get(), nullptr); }

void Driver::found(const Membership& founders, Instant now) {
  ROOKERY_CHECK(log_.last() == 0);
  if (term() == 0) log_.set_vote({1, 0}, now);
  const LogEntry first{term(), EntryKind::membership, std::make_shared<const std::string>(founders.encode())};
  log_.replace(1, {first}, /*blocks_sends_until_synced=*/true, now);
  // libraft has no event that adds a first entry, so it is started again on the new log.
  raft_close(raft_.get(), nullptr);
  start(now);
  early_campaigns_ = {term(), 0, {now + early_campaign_delay}};
}

void Driver::start(Instant now) {
  // libraft makes a sole voter the leader without starting a new term. If a crash has lost an entry that an observer
  // already has, the leader would then write a different entry with the same index and term.
  if (log_.membership().is_only_voter(self_) && safeguards_.keep(Safeguard::raise_term_when_alone)) {
    log_.set_vote({term() + 1, self_}, now);
  }
  raft_ = std::make_unique<raft>();
  ROOKERY_CHECK(raft_init(raft_.get(), nullptr, nullptr, self_, "") == 0);
  raft_->tracer = nullptr;  // The default tracer formats every message, even when it prints nothing.
  raft_seed(raft_.get(), seed_);
  raft_set_pre_vote(raft_.get(), true);
  raft_set_election_timeout(raft_.get(), in_ms(current_election_timeout()));
  raft_set_install_snapshot_timeout(raft_.get(), in_ms(install_snapshot_timeout));
  raft_set_max_inflight_entries(raft_.get(), libraft_entries_in_flight);

  std::vector<raft_entry> entries;
  for (LogIndex index = log_.first(); index <= log_.last(); ++index) entries.push_back(to_raft(log_.peek(index), this));
  const bool has_checkpoint = log_.checkpoint().index > 0;
  raft_snapshot_metadata checkpoint = has_checkpoint ? to_metadata(log_.checkpoint()) : raft_snapshot_metadata{};
  raft_event event{.type = RAFT_START};
  event.start = {term(),       log_.vote().voted_for, has_checkpoint ? &checkpoint : nullptr,
                 log_.first(), entries.data(),        static_cast<unsigned>(entries.size())};
  reported_durable_ = log_.last();
  step(event, {}, now);
  after_step(now);
}

// State.

bool Driver::is_leader() const { return raft_state(raft_.get()) == RAFT_LEADER; }

DiskId Driver::leader() const {
  if (is_leader()) return self_;
  // When a follower moves to a new term, libraft still names the leader of the old term.
  const bool has_leader = raft_state(raft_.get()) == RAFT_FOLLOWER && last_followed_term_ == term();
  return has_leader ? raft_->follower_state.current_leader.id : 0;
}

LogIndex Driver::match_index(DiskId peer) const {
  raft_index index = 0;
  const int error = raft_match_index(raft_.get(), peer, &index);
  return error == 0 ? index : 0;
}

// Stepping libraft.

/// Passes one event to libraft, and carries out the resulting update. The order is required:
///
/// 1. Queue the write of the term and the vote. From here on, `send` holds messages back until that write is durable.
/// 2. Change the log, because the messages of step 3 load their entries from it.
/// 3. Send the messages. They are valid only until the next step.
/// 4. Advance the commit index. A commit notice must follow the entries that it refers to.
void Driver::step(raft_event& event, const StepContext& context, Instant now) {
  event.time = std::chrono::duration_cast<Millis>(now.time_since_epoch()).count();
  // If a follower was silent between two ticks, libraft slows it down to one message per heartbeat timeout, which would
  // delay a write by up to 100 ms. With a heartbeat timeout of 0, new entries and heartbeats always leave at once.
  const bool sends_at_once = event.type == RAFT_SUBMIT || event.type == RAFT_TIMEOUT;
  raft_set_heartbeat_timeout(raft_.get(), sends_at_once ? 0 : in_ms(heartbeat_interval));
  raft_update update{};
  ROOKERY_CHECK(raft_step(raft_.get(), &event, &update) == 0);

  const Vote vote{raft_current_term(raft_.get()), raft_voted_for(raft_.get())};
  if (vote != log_.vote()) log_.set_vote(vote, now);

  if ((update.flags & (RAFT_UPDATE_ENTRIES)) != 0) store_entries(update, event, context, now);
  // Debian builds libraft without assertions, so this check is what notices that the two logs have diverged.
  ROOKERY_CHECK(raft_last_index(raft_.get()) == log_.last());

  if ((update.flags & (RAFT_UPDATE_MESSAGES)) != 0) {
    for (const raft_message& message : std::span(update.messages.batch, update.messages.n))
      send_from_libraft(message, context);
  }

  // On a follower libraft's commit index can go down, so the driver keeps the highest value that it has seen.
  if (raft_commit_index(raft_.get()) > committed_) {
    committed_ = raft_commit_index(raft_.get());
    if (is_leader()) send_commit_notices();
  }
}

void Driver::store_entries(const raft_update& update, const raft_event& event, const StepContext& context,
                           Instant now) {
  ROOKERY_CHECK(update.entries.index > committed_);
  const raft_entry& first = update.entries.batch[0];
  std::vector<LogEntry> entries;
  if (context.entries.empty()) {
    // The only entry that libraft makes by itself is the barrier with which a new leader starts its term.
    ROOKERY_CHECK(update.entries.n == 1 && first.type == RAFT_BARRIER);
    const std::string_view payload(static_cast<const char*>(first.buf.base), first.buf.len);
    entries.push_back({first.term, EntryKind::barrier, std::make_shared<const std::string>(payload)});
  } else {
    // libraft leaves out the event's first entries if the log already has them.
    ROOKERY_CHECK(update.entries.n <= context.entries.size());
    const auto new_entries = context.entries.last(update.entries.n);
    entries.assign(new_entries.begin(), new_entries.end());
  }
  // The update makes us the owner of `batch`. That of a submitted entry is only a placeholder, and was never allocated.
  if (event.type != RAFT_SUBMIT) raft_free(first.batch);

  reported_durable_ = std::min<LogIndex>(reported_durable_, update.entries.index - 1);
  // Suppose that the leader sent a change that demotes a member, and then lost the change in a crash. The longest log
  // could then be that of the demoted member, which does not campaign and refuses its vote to every shorter log.
  const bool blocks_sends_until_synced = event.type == RAFT_SUBMIT && is_membership_change(entries.front()) &&
                                         safeguards_.keep(Safeguard::sync_own_change_first);
  log_.replace(update.entries.index, std::move(entries), blocks_sends_until_synced, now);
  ROOKERY_CHECK(is_same(raft_->configuration, log_.membership()));
}

/// Does the work that follows from a change of role or from a follower's progress. This work needs further steps, and
/// a step must not start while the update of another is being handled.
void Driver::after_step(Instant now) {
  if (!is_leader()) {
    transferee_ = 0;
    rejecting_.clear();
    while (!in_flight_.empty()) forget_entries_sent_to(in_flight_.begin()->first);
    return;
  }
  if (last_led_term_ != term()) {
    last_led_term_ = term();
    next_heartbeat_ = now + heartbeat_interval;
    // A new leader learns the commit index only by committing an entry of its own term. libraft appends such an entry
    // only if the log has uncommitted entries. Ours has the same payload as libraft's: eight zero bytes.
    if (log_.term_at(log_.last()) != term())
      append(EntryKind::barrier, std::make_shared<const std::string>(8, '\0'), now);
  }
  // Under load, libraft's transfer nearly always fails if it starts before the transferee has the whole log.
  if (transferee_ != 0 && match_index(transferee_) == log_.last()) {
    raft_event event{.type = RAFT_TRANSFER};
    event.transfer.server_id = transferee_;
    transferee_ = 0;
    step(event, {}, now);
  }
  if (now >= transfer_deadline_) transferee_ = 0;
}

void Driver::on_log_written(std::size_t writes, Instant now) {
  // This comes first, because it times the write that has just finished. A member that has only learnt of a new term
  // must not wait: a candidate with a worse log raises the term again and again, and could keep it waiting for ever.
  if (log_.blocks_sends() && log_.vote().voted_for != 0) wait_for_slow_votes(now);
  log_.on_written(writes);
  if (!log_.blocks_sends()) {
    for (auto& [to, message, last_payload] : blocked_messages_) transport_.send(to, *message, std::move(last_payload));
    blocked_messages_.clear();
  }
  if (log_.durable() > reported_durable_) {
    reported_durable_ = log_.durable();
    raft_event event{.type = RAFT_PERSISTED_ENTRIES};
    event.persisted_entries.index = reported_durable_;
    step(event, {}, now);
    after_step(now);
  }
}

void Driver::release_payloads() {
  // A member that is alone has no follower that could still need an applied entry.
  const LogIndex unneeded = log_.membership().members.size() == 1 ? applied_.index : 0;
  std::vector<Payload> large = log_.release_payloads(unneeded, applied_.index, committed_);
  if (!large.empty()) jobs_.destroy_in_background(Resource::processor, std::move(large));
}

// Timers and elections.

Instant Driver::next_tick() const {
  // A leader keeps its own timer, because the time that libraft asks for can stay in the past.
  if (is_leader()) return next_heartbeat_;
  if (early_campaigns_.times.empty()) return election_deadline();
  return std::min(election_deadline(), early_campaigns_.times.front());
}

void Driver::tick(Instant now) {
  release_payloads();
  reader_.seek(self_, applied_.index + 1);
  if (!early_campaigns_.times.empty() && now >= early_campaigns_.times.front()) campaign_early(now);
  if (now < next_tick()) return;
  next_heartbeat_ = now + heartbeat_interval;
  if (is_leader()) send_keepalives();
  step_timeout(is_leader() ? check_quorum_timeout(now) : current_election_timeout(), now);
}

/// When a follower or a candidate starts its next campaign, unless it hears from a leader first.
Instant Driver::election_deadline() const {
  const Instant deadline = std::max(Instant(Millis(raft_timeout(raft_.get()))), pause_grace_end_);
  if (!safeguards_.keep(Safeguard::wait_for_slow_votes)) return deadline;
  // While our own vote waits for the disk, no request for votes can leave, so a new campaign would gain nothing.
  return log_.blocks_sends() ? Instant::max() : std::max(deadline, slow_votes_deadline_);
}

/// An election needs two syncs in a row: the candidate's and then a voter's. If they take longer than the election
/// timeout, each new campaign makes the votes that are still being synced useless, and nobody ever wins. So when a
/// write finishes while sends are blocked, the next campaign is put off by an amount that grows with the write's time.
void Driver::wait_for_slow_votes(Instant now) {
  const Instant::duration write_time = now - log_.oldest_write().value_or(now);
  // A voter's disk may be as slow as ours, and its vote may be queued behind one earlier write.
  const Instant::duration vote_time = std::min<Instant::duration>(2 * write_time, max_wait_for_slow_votes);
  // libraft's randomized timeout is added so that the members do not all campaign at the same moment afterwards.
  const Millis timeout = is_leader() ? Millis() : Millis(raft_timeout(raft_.get()) - raft_->election_timer_start);
  slow_votes_deadline_ = now + timeout + vote_time;
}

/// How long a leader goes without replies from a majority before it steps down. Any value is safe: Quorum decides
/// separately whether the leader may confirm sessions, and the others replace a leader that they cannot hear.
Millis Driver::check_quorum_timeout(Instant now) const {
  if (now < pause_grace_end_) return 24h;
  // When all links slow down at once, the replies are a whole round trip late before the new round trip can be measured
  // and added to the election timeout.
  return hears_majority_ ? 3 * current_election_timeout() : current_election_timeout();
}

/// Makes libraft check its timers as if the election timeout were `timeout`.
void Driver::step_timeout(Millis timeout, Instant now) {
  // Setting the timeout makes a follower draw its randomized timeout again, so it is set only when it differs.
  const bool differs = timeout != current_election_timeout();
  if (differs) raft_set_election_timeout(raft_.get(), in_ms(timeout));
  raft_event event{.type = RAFT_TIMEOUT};
  step(event, {}, now);
  if (differs) raft_set_election_timeout(raft_.get(), in_ms(current_election_timeout()));
  after_step(now);
}

void Driver::set_slow_link_allowance(Millis allowance) {
  if (allowance == slow_link_allowance_) return;
  slow_link_allowance_ = allowance;
  raft_set_election_timeout(raft_.get(), in_ms(current_election_timeout()));
}

void Driver::on_resumed(Instant now) {
  // A follower that is paused again and again must still campaign in the end. So it gets the grace only if it has heard
  // from the leader since the previous grace began.
  const bool has_heard_leader = leader() != 0 && last_heard_leader_ >= pause_grace_end_ - pause_grace;
  if (is_leader() || has_heard_leader) pause_grace_end_ = now + pause_grace;
}

void Driver::on_link_closed(DiskId peer, Instant now) {
  forget_entries_sent_to(peer);
  if (peer != leader() || is_leader()) return;
  last_heard_leader_ = {};
  plan_early_campaigns(peer, now);
}

void Driver::set_hears_majority(bool hears, Instant now) {
  if (hears && !hears_majority_ && leader() == 0 && early_campaigns_.times.empty()) plan_early_campaigns(0, now);
  hears_majority_ = hears;
}

/// The remaining voters take turns in the order of the membership, so that they do not split the vote. Each works out
/// the same schedule, and keeps its own turns.
void Driver::plan_early_campaigns(DiskId lost_leader, Instant now) {
  constexpr int rounds = 6;
  constexpr Millis time_between_turns = 15ms;
  early_campaigns_ = {term(), lost_leader, {}};
  Instant time = now + early_campaign_delay;
  for (int round = 0; round < rounds; ++round) {
    for (const RaftMember& member : log_.membership().members) {
      if (!member.is_voter || member.disk == lost_leader) continue;
      if (member.disk == self_) early_campaigns_.times.push_back(time);
      time += time_between_turns;
    }
  }
}

/// The campaign starts with a pre-vote, so one broken link does not depose a leader that the others still hear.
void Driver::campaign_early(Instant now) {
  early_campaigns_.times.pop_front();
  const bool has_new_leader = leader() != 0 && leader() != early_campaigns_.lost_leader;
  if (term() != early_campaigns_.term || has_new_leader) {
    early_campaigns_.times.clear();
  } else {
    step_timeout(early_election_timeout, now);
  }
}

// Work for the leader.

bool Driver::can_submit() const {
  return is_leader() && !is_transferring_leadership() && log_.last() - committed_ < max_uncommitted_entries &&
         log_.queued_writes() < max_queued_writes;
}

void Driver::submit(std::shared_ptr<const std::string> payload, Instant now) {
  ROOKERY_CHECK(can_submit());
  append(EntryKind::command, std::move(payload), now);
}

void Driver::append(EntryKind kind, std::shared_ptr<const std::string> payload, Instant now) {
  LogEntry entry{term(), kind, std::move(payload)};
  raft_entry submitted = to_raft(entry, this);
  raft_event event{.type = RAFT_SUBMIT};
  event.submit = {&submitted, 1};
  step(event, {.entries = {&entry, 1}}, now);
}

/// Changing one member at a time is safe only after the leader has committed an entry of its own term. libraft does not
/// check this.
bool Driver::can_change_membership() const {
  const LogIndex last_change = log_.membership_at(log_.last()).first;
  return can_submit() && applied_.term == term() && last_change <= applied_.index;
}

bool Driver::change_membership(const Membership& next, Instant now) {
  ROOKERY_CHECK(can_change_membership() && next.voters() > 0);
  // With libraft, a leader that takes away its own vote can cause two leaders in one term, or a permanent deadlock.
  if (!next.is_voter(self_) && safeguards_.keep(Safeguard::keep_leader_a_voter)) return false;
  append(EntryKind::membership, std::make_shared<const std::string>(next.encode()), now);
  return true;
}

void Driver::transfer_leadership(DiskId transferee, Instant now) {
  if (!is_leader() || is_transferring_leadership()) return;
  if (transferee == self_ || !log_.membership().is_voter(transferee)) return;
  transferee_ = transferee;
  transfer_deadline_ = now + current_election_timeout();
  after_step(now);
}

bool Driver::is_transferring_leadership() const {
  return is_leader() && (transferee_ != 0 || raft_transferee(raft_.get()) != 0);
}

// Committed entries.

std::optional<LogEntry> Driver::take_committed(Instant now) {
  ROOKERY_CHECK(has_entries_to_apply());
  ++applied_.index;
  LogEntry entry = *reader_.find(self_, applied_.index);
  applied_.term = entry.term;
  if (entry.kind == EntryKind::command) return entry;
  if (is_membership_change(entry)) {
    applied_.membership_index = applied_.index;
    applied_.membership = log_.membership_at(applied_.index).second;
    report_committed_membership(applied_.index, now);
  }
  return std::nullopt;
}

/// Tells libraft that the membership in force at `index` is committed. Until it is told, libraft refuses the next
/// change.
void Driver::report_committed_membership(LogIndex index, Instant now) {
  const auto& [membership_index, membership] = log_.membership_at(index);
  if (membership_index == 0) return;
  raft_event event{.type = RAFT_CONFIGURATION};
  event.configuration = {membership_index, decode_configuration(membership.encode())};
  step(event, {}, now);
}

void Driver::compact(const Position& position, LogIndex keep_from, Instant now) {
  ROOKERY_CHECK(position.index <= applied_.index);
  if (position.index <= log_.checkpoint().index) return;
  // The checkpoint's own entry is kept. A follower that installs this checkpoint continues from that entry, so the
  // leader must still know the entry's term after it has taken the next checkpoint.
  keep_from = std::clamp(keep_from, log_.first(), position.index);
  keep_from = std::min(keep_from, reader_.first_being_read().value_or(keep_from));
  raft_event event{.type = RAFT_SNAPSHOT};
  event.snapshot = {to_metadata(position), static_cast<unsigned>(position.index + 1 - keep_from)};
  step(event, {}, now);
  log_.compact(position, keep_from, now);
}

// Incoming messages.

void Driver::receive(DiskId from, pb::Raft& message, Instant now) {
  switch (message.type()) {
    case RAFT_APPEND_ENTRIES:
      receive_append_entries(from, message, now);
      break;
    case RAFT_APPEND_ENTRIES_RESULT:
      receive_append_entries_result(from, message, now);
      send_new_entries(from);  // An acknowledgement makes room for more, even if libraft believes that all are sent.
      break;
    case RAFT_REQUEST_VOTE:
      receive_request_vote(from, message, now);
      break;
    case RAFT_REQUEST_VOTE_RESULT:
      // libraft's handler reads the fields of a candidate in any role, and they share a union with the other roles'.
      if (raft_state(raft_.get()) == RAFT_CANDIDATE) step_message(from, decode_request_vote_result(message), {}, now);
      break;
    case RAFT_TIMEOUT_NOW:
      step_message(from, decode_timeout_now(message), {}, now);
      break;
    default:  // Snapshots travel outside Raft's messages, and any other type is from a newer release.
      break;
  }
  after_step(now);
}

void Driver::receive_request_vote(DiskId from, const pb::Raft& message, Instant now) {
  raft_message request = decode_request_vote(message, from);
  if (raft_state(raft_.get()) != RAFT_FOLLOWER) return step_message(from, request, {}, now);

  if (from == leader()) last_heard_leader_ = {};  // A leader that asks for votes has stepped down.
  // In libraft, a follower that has had a leader refuses its vote until it campaigns itself, which an observer never
  // does. The flag `disrupt_leader` overrides that refusal.
  const bool is_leader_silent = now - last_heard_leader_ >= current_election_timeout();
  if (is_leader_silent && safeguards_.keep(Safeguard::forget_silent_leader)) request.request_vote.disrupt_leader = true;

  // libraft also refuses to vote if our own log does not list us as a voter. If we have only missed our promotion, that
  // can deadlock an ensemble whose members are all running. So for this one step, libraft sees a configuration in which
  // we vote. This is safe because the candidate counts only the voters of its own configuration.
  if (!safeguards_.keep(Safeguard::vote_in_any_role)) return step_message(from, request, {}, now);
  raft_server self_as_voter{self_, raft_->address, RAFT_VOTER};
  const raft_configuration real_configuration = raft_->configuration;
  raft_->configuration = {&self_as_voter, 1};
  step_message(from, request, {}, now);
  raft_->configuration = real_configuration;
}

void Driver::receive_append_entries(DiskId from, pb::Raft& message, Instant now) {
  // libraft rejects a message from an earlier term, and its reply tells the deposed leader our term.
  if (message.term() < term()) return step_append_entries(from, message, {}, now);
  if ((is_leader() && message.term() == term()) || contradicts_log(message)) {
    if (!contradictions_.allows(now)) return;
    return log::error(
        "another member claims to lead in term {}, but contradicts what this member knows to be decided, and is "
        "ignored. Was a member started on an older copy of its dataDir?",
        message.term());
  }
  last_heard_leader_ = now;
  slow_votes_deadline_ = {};
  early_campaigns_.times.clear();

  const auto log_matches = [&] { return log_.matches(message.index(), message.log_term()); };
  if (message.is_commit_notice()) {
    // A follower that lacks the committed entry learns of the commit from the AppendEntries that brings the entry.
    if (message.term() == term() && log_matches()) step_append_entries(from, message, {}, now);
    return;
  }
  if (message.is_keepalive()) {
    // Index 0 matches in every log, so the reply shows that this member is alive, and says nothing about its log.
    if (!log_matches()) {
      set_previous_entry(message, 0, 0);
      message.set_commit(0);
    }
    return step_append_entries(from, message, {}, now);
  }

  std::vector<LogEntry> entries = take_entries(message);
  std::span<LogEntry> remaining = entries;
  // libraft would append entries from before the checkpoint at the end of the log. They are committed, and so are the
  // same as those that the checkpoint covers.
  const Position& checkpoint = log_.checkpoint();
  if (message.index() < checkpoint.index && safeguards_.keep(Safeguard::skip_checkpointed_entries)) {
    remaining = remaining.subspan(std::min<std::size_t>(checkpoint.index - message.index(), remaining.size()));
    set_previous_entry(message, checkpoint.index, checkpoint.term);
  }

  // libraft records a membership change under the index of the first new entry in the message, whichever entry holds
  // the change. So the message is stepped in parts, and each change starts a new part.
  while (!remaining.empty() && log_matches()) {
    const auto part_end = safeguards_.keep(Safeguard::split_before_changes)
                              ? std::find_if(remaining.begin() + 1, remaining.end(), is_membership_change)
                              : remaining.end();
    const std::span<LogEntry> part(remaining.begin(), part_end);
    // A leader appends a change only after the previous change is committed. libraft must be told so, or it rolls back
    // both changes if this one is later overwritten.
    if (is_membership_change(part.front()) && safeguards_.keep(Safeguard::commit_previous_change)) {
      // A deposed leader first steps the message without entries, which makes it a follower.
      if (is_leader()) step_append_entries(from, message, {}, now);
      report_committed_membership(message.index(), now);
    }
    step_append_entries(from, message, part, now);
    remaining = remaining.subspan(part.size());
    if (remaining.empty()) return;
    set_previous_entry(message, message.index() + part.size(), part.back().term);
  }
  // Either there are no entries and this is a heartbeat, or our log does not match and libraft sends a rejection.
  step_append_entries(from, message, {}, now);
}

/// Whether an AppendEntries gives another term for an entry that is committed. Raft rules that out, and libraft stops
/// the process if it happens.
bool Driver::contradicts_log(const pb::Raft& message) const {
  // A leader appends a membership change only after the previous change is committed.
  const LogIndex last_change = log_.membership_at(log_.last()).first;
  const LogIndex decided =
      last_change > committed_ ? std::max(committed_, log_.membership_at(last_change - 1).first) : committed_;
  const auto contradicts = [&](LogIndex index, Term term) {
    return index <= decided && log_.term_at(index) != 0 && log_.term_at(index) != term;
  };
  LogIndex index = message.index();
  if (contradicts(index, message.log_term())) return true;
  for (const pb::Raft::Entry& entry : message.entries()) {
    ++index;
    if (contradicts(index, entry.term())) return true;
  }
  return false;
}

void Driver::receive_append_entries_result(DiskId from, const pb::Raft& message, Instant now) {
  raft_message result = decode_append_entries_result(message);
  const bool is_rejection = is_leader() && message.rejected() != 0 && message.term() == term();
  if (!is_rejection) {
    if (message.term() == term()) rejecting_.erase(from);
    return step_message(from, result, {}, now);
  }

  // A delayed rejection would have the entries in flight sent again. It would also move libraft's next index for this
  // follower back to or below its match index, and libraft could then ask for a snapshot that is not needed.
  const LogIndex match = match_index(from);
  if (safeguards_.keep(Safeguard::drop_stale_rejections)) {
    if (message.rejected() <= match) return;
    result.append_entries_result.last_log_index = std::max(message.index(), match);
  }
  // More rejections may be on their way. The entries are sent again only after the last of them, or each would have the
  // same entries sent once more.
  forget_entries_sent_to(from);
  if (log_.membership().find(from) != nullptr) rejecting_.insert(from);
  // A follower installs a snapshot by restarting, and sends no acknowledgement, so libraft would send it one snapshot
  // after another. But the follower's rejection gives the index and term of its last entry, if that entry is durable.
  // If our log has the same entry, the two logs match up to there, and libraft is given that as an acknowledgement.
  if (match < log_.first() && log_.matches(message.index(), message.log_term())) {
    raft_message acknowledgement = decode_append_entries_result(message);
    acknowledgement.append_entries_result.rejected = 0;
    step_message(from, acknowledgement, {}, now);
  }
  step_message(from, result, {}, now);
}

void Driver::step_append_entries(DiskId from, const pb::Raft& header, std::span<LogEntry> entries, Instant now) {
  // libraft expects received entries to share one allocation, their `batch`, which either libraft or `store_entries`
  // frees. A one-byte allocation stands in for it, so that the payloads need not be copied.
  void* batch = entries.empty() ? nullptr : raft_malloc(1);
  std::vector<raft_entry> converted;
  for (const LogEntry& entry : entries) converted.push_back(to_raft(entry, batch));
  const StepContext context{entries, header.is_commit_notice(), header.term() < term()};
  step_message(from, decode_append_entries(header, converted), context, now);
  if (header.term() == term()) last_followed_term_ = term();
}

void Driver::step_message(DiskId from, raft_message message, const StepContext& context, Instant now) {
  message.server_id = from;
  message.server_address = "";  // Messages are routed by id, but libraft needs a string.
  raft_event event{.type = RAFT_RECEIVE};
  event.receive.message = &message;
  step(event, context, now);
}

// Outgoing messages.

/// Corrects a message that libraft has produced, and sends it.
void Driver::send_from_libraft(const raft_message& message, const StepContext& context) {
  if (context.is_commit_notice) return;
  const DiskId to = message.server_id;
  if (message.type == RAFT_INSTALL_SNAPSHOT) return transport_.send_snapshot(to);

  pb::Raft encoded = encode(message);
  if (message.type == RAFT_APPEND_ENTRIES) return send_append_entries(to, encoded, message.append_entries.n_entries);
  if (message.type == RAFT_APPEND_ENTRIES_RESULT) {
    // In a reply to an earlier term, libraft leaves the last index uninitialised. If the receiver has meanwhile become
    // the leader of our term, it would take that value as an acknowledgement, and could commit without a majority.
    if (context.is_from_earlier_term && safeguards_.keep(Safeguard::clear_stale_replies)) {
      encoded.set_index(0);
      encoded.set_rejected(0);
    }
    // The leader may treat an index and term in a rejection as an acknowledgement: see `receive_append_entries_result`.
    const bool is_durable = encoded.index() <= std::max(log_.durable(), log_.checkpoint().index);
    if (encoded.rejected() != 0 && is_durable) encoded.set_log_term(log_.term_at(encoded.index()));
  } else if (message.type == RAFT_REQUEST_VOTE_RESULT && encoded.pre_vote() && !encoded.granted()) {
    // libraft refuses a pre-vote with the candidate's own term. A candidate with the best log but an old term would
    // then never learn the current term, and never win.
    if (safeguards_.keep(Safeguard::tell_term_in_refusals)) encoded.set_term(std::max(encoded.term(), term()));
  }
  send(to, encoded);
}

/// libraft asks for the `entry_count` entries after the previous index in `header`. The driver follows that only while
/// it is probing.
void Driver::send_append_entries(DiskId to, pb::Raft& header, std::size_t entry_count) {
  const Transport::Room room = transport_.room_to(to);
  if (room == Transport::Room::none) return;
  if (!is_probing(to)) {
    if (send_new_entries(to)) return;
    // This heartbeat follows the entries in flight, so the follower rejects it if any of them was lost.
    pb::Raft heartbeat = append_entries_after(last_sent_to(to));
    return send(to, heartbeat);
  }

  // A probe is repeated at every heartbeat and every submit, so it takes along only entries that cost little to send.
  // On a busy link it takes just one, since a follower with an empty log can acknowledge nothing until it gets one.
  if (transport_.has_backlog(to)) entry_count = std::min<std::size_t>(entry_count, 1);
  const LogIndex last = header.index() + (room == Transport::Room::for_entries ? entry_count : 0);
  for (LogIndex index = header.index() + 1; index <= last; ++index) {
    const LogEntry& entry = log_.peek(index);
    if (!entry.payload || !is_small(entry)) break;
    add_entry(header, entry);
  }
  send(to, header);
}

/// The leader is looking for the point where the two logs match. That lasts until the follower has accepted a message,
/// and has acknowledged an entry that our log still has.
bool Driver::is_probing(DiskId follower) const {
  return log_.term_at(match_index(follower)) == 0 || rejecting_.contains(follower);
}

/// The last entry that the follower has, or has been sent.
LogIndex Driver::last_sent_to(DiskId follower) {
  const LogIndex match = match_index(follower);
  InFlight& in_flight = in_flight_[follower];
  in_flight.on_acknowledged(match);
  return in_flight.last_index().value_or(match);
}

/// Sends the entries that a follower has not been sent yet, in messages of about `limits::batch_bytes`. Returns whether
/// it has sent any. An entry that is no longer in memory is read in the background, and this is then called again.
///
/// libraft stops at 64 entries that a follower has not synced, and sends those again and again if the follower misses a
/// heartbeat. The driver instead goes on from the last entry that it has sent, up to `max_bytes_in_flight`. A follower
/// applies committed entries from memory, so it stays up to date while its disk is slow or stalls.
bool Driver::send_new_entries(DiskId to) {
  if (!is_leader() || to == self_ || is_probing(to)) return false;
  const LogIndex start = last_sent_to(to);
  const LogIndex last = std::min(log_.last(), start + max_entries_per_step);
  InFlight& in_flight = in_flight_[to];
  LogIndex sent = start;
  const auto next_entry = [&] { return sent < last ? reader_.find(to, sent + 1) : nullptr; };

  while (next_entry() != nullptr && in_flight.bytes() < max_bytes_in_flight &&
         transport_.room_to(to) == Transport::Room::for_entries) {
    pb::Raft message = append_entries_after(sent);
    Payload last_payload;
    std::size_t bytes = 0;
    for (const LogEntry* entry = next_entry(); entry != nullptr && !last_payload && bytes < limits::batch_bytes;
         entry = next_entry()) {
      add_entry(message, *entry);
      if (!is_small(*entry)) last_payload = entry->payload;
      bytes += entry->payload->size() + entry_overhead_bytes;
      ++sent;
    }
    in_flight.on_sent(sent, bytes);
    send(to, message, std::move(last_payload));
    if (log_.blocks_sends()) break;  // Blocked messages do not count in the link's backlog.
  }
  reader_.seek(to, sent + 1);
  return sent > start;
}

/// The entries in flight may have been lost, so they will be sent again.
void Driver::forget_entries_sent_to(DiskId follower) {
  in_flight_.erase(follower);
  reader_.forget(follower);
}

pb::Raft Driver::append_entries_after(LogIndex previous) const {
  pb::Raft message;
  message.set_type(RAFT_APPEND_ENTRIES);
  message.set_term(term());
  set_previous_entry(message, previous, log_.term_at(previous));
  message.set_commit(raft_commit_index(raft_.get()));
  return message;
}

/// Tells the followers the new commit index at once. With libraft alone they would learn it from the next entry or
/// heartbeat, up to 100 ms later. A commit notice is an empty AppendEntries whose previous entry is the committed one.
void Driver::send_commit_notices() {
  for (const RaftMember& member : log_.membership().members) {
    if (member.disk == self_ || transport_.room_to(member.disk) == Transport::Room::none) continue;
    pb::Raft notice = append_entries_after(committed_);
    notice.set_is_commit_notice(true);
    send(member.disk, notice);
  }
}

/// An ordinary heartbeat stays behind the entries before it, which may take longer than the election timeout to cross
/// the link. A keepalive overtakes them. Its prevLogIndex is an entry that the follower has acknowledged, so the
/// follower does not reject it.
void Driver::send_keepalives() {
  for (const RaftMember& member : log_.membership().members) {
    if (member.disk == self_ || !transport_.has_backlog(member.disk)) continue;
    const LogIndex known = std::min(match_index(member.disk), committed_);
    pb::Raft keepalive = append_entries_after(log_.term_at(known) != 0 ? known : 0);
    keepalive.set_is_keepalive(true);
    keepalive.set_commit(keepalive.index());
    send(member.disk, keepalive);
  }
}

void Driver::send(DiskId to, pb::Raft& message, Payload last_payload) {
  if (!log_.blocks_sends()) return transport_.send(to, message, std::move(last_payload));
  if (blocked_messages_.size() < max_blocked_messages)
    blocked_messages_.push_back({to, std::make_unique<pb::Raft>(std::move(message)), std::move(last_payload)});
}

}  // namespace rookery::replica
