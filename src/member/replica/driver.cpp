// The driver's life: steps and their updates, timers, submitting and applying. Messages are in driver_messages.cpp.

#include "member/replica/driver.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "member/replica/libraft.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

constexpr unsigned entries_in_flight = 64;
/// Must be below `entries_in_flight`: past that, libraft sends a new follower an empty message for each submit. Must be
/// above the batches that seven members can have on their way.
constexpr LogIndex most_uncommitted = 48;
static_assert(most_uncommitted < entries_in_flight && most_uncommitted > 7 * limits::batches_in_flight);
/// The leader can commit without its own disk, so nothing else bounds what waits for that.
constexpr std::size_t most_queued_writes = 256;
/// libraft only tells us to send a snapshot. Until this runs out, it may ignore that the member has one.
constexpr Millis snapshot_patience = 300ms;
/// No early campaign starts sooner after the last word from a leader: libraft draws its least timeout from 1 to 2 ms.
constexpr Millis shortest_silence = 2ms;
/// The longest that a candidate waits for the others' disks, beyond the election timeout.
constexpr Millis longest_wait_for_votes = 6s;
/// After a pause, the others get this long to be heard from again.
constexpr Millis time_to_be_heard = 300ms;

unsigned in_ms(Millis time) { return static_cast<unsigned>(time.count()); }

raft_snapshot_metadata to_metadata(const Position& position) {
  return {position.index, position.term, decode_configuration(position.membership.encode()), position.membership_index};
}

bool is_same(const raft_configuration& configuration, const Membership& membership) {
  return std::ranges::equal(std::span(configuration.servers, configuration.n), membership.members,
                            [](const raft_server& server, const RaftMember& holder) {
                              return server.id == holder.disk && (server.role == RAFT_VOTER) == holder.is_voter;
                            });
}

}  // namespace

Driver::Driver(Options options, StoredLog log, Position checkpoint, LogDisk& disk, Transport& transport, Instant now)
    : self_(options.self),
      seed_(options.seed),
      safeguards_(options.safeguards),
      transport_(transport),
      log_(std::move(log), std::move(checkpoint), disk, safeguards_, now),
      committed_(log_.checkpoint().index),
      applied_(log_.checkpoint()) {
  start(now);
}

Driver::~Driver() { raft_close(raft_.get(), nullptr); }

void Driver::found(const Membership& founders, Instant now) {
  ROOKERY_CHECK(log_.last() == 0);
  if (term() == 0) log_.set_vote({1, 0}, now);
  log_.replace(1, {{term(), EntryKind::membership, std::make_shared<const std::string>(founders.encode())}}, true, now);
  raft_close(raft_.get(), nullptr);
  start(now);
  early_campaign_ = {term(), 0, {now + shortest_silence}};
}

void Driver::start(Instant now) {
  // A sole voter elects itself without a new term. After a crash, one index and term could then name two entries.
  if (log_.membership().is_only_voter(self_) && safeguards_.keep(Safeguard::raise_term_when_alone)) {
    log_.set_vote({term() + 1, self_}, now);
  }
  raft_ = std::make_unique<raft>();
  ROOKERY_CHECK(raft_init(raft_.get(), nullptr, nullptr, self_, "") == 0);
  raft_->tracer = nullptr;  // The default one formats every message, even to print nothing.
  raft_seed(raft_.get(), seed_);
  raft_set_pre_vote(raft_.get(), true);
  raft_set_election_timeout(raft_.get(), in_ms(current_election_timeout()));
  raft_set_install_snapshot_timeout(raft_.get(), in_ms(snapshot_patience));
  raft_set_max_inflight_entries(raft_.get(), entries_in_flight);

  std::vector<raft_entry> entries;
  for (LogIndex index = log_.first(); index <= log_.last(); ++index) entries.push_back(to_raft(log_.peek(index), this));
  const bool has_checkpoint = log_.checkpoint().index > 0;
  raft_snapshot_metadata checkpoint = has_checkpoint ? to_metadata(log_.checkpoint()) : raft_snapshot_metadata{};
  raft_event event{.type = RAFT_START};
  event.start = {term(),       log_.vote().voted_for, has_checkpoint ? &checkpoint : nullptr,
                 log_.first(), entries.data(),        static_cast<unsigned>(entries.size())};
  reported_ = log_.last();
  step(event, {}, now);
  after_step(now);
}

bool Driver::is_leader() const { return raft_state(raft_.get()) == RAFT_LEADER; }

DiskId Driver::leader() const {
  if (is_leader()) return self_;
  // libraft keeps a follower's leader through a new term.
  const bool follows = raft_state(raft_.get()) == RAFT_FOLLOWER && followed_term_ == term();
  return follows ? raft_->follower_state.current_leader.id : 0;
}

LogIndex Driver::match_index(DiskId peer) const {
  raft_index index = 0;
  return raft_match_index(raft_.get(), peer, &index) == 0 ? index : 0;
}

void Driver::step(raft_event& event, Step context, Instant now) {
  event.time = std::chrono::duration_cast<Millis>(now.time_since_epoch()).count();
  // After a tick, libraft sends a peer that it has not heard since the last one a single message per heartbeat period.
  // With no such period, new entries always leave at once.
  const bool is_eager = event.type == RAFT_SUBMIT || event.type == RAFT_TIMEOUT;
  raft_set_heartbeat_timeout(raft_.get(), is_eager ? 0 : in_ms(heartbeat_interval));
  raft_update update{};
  ROOKERY_CHECK(raft_step(raft_.get(), &event, &update) == 0);

  if (const Vote vote{raft_current_term(raft_.get()), raft_voted_for(raft_.get())}; vote != log_.vote())
    log_.set_vote(vote, now);
  if ((update.flags & (RAFT_UPDATE_ENTRIES)) != 0) store_entries(update, event, context, now);
  // Debian's build has no assertions, so misuse would go unnoticed.
  ROOKERY_CHECK(raft_last_index(raft_.get()) == log_.last());
  if ((update.flags & (RAFT_UPDATE_MESSAGES)) != 0) {
    for (const raft_message& message : std::span(update.messages.batch, update.messages.n)) emit(message, context);
  }
  // On a follower libraft's own figure can go down.
  if (raft_commit_index(raft_.get()) <= committed_) return;
  committed_ = raft_commit_index(raft_.get());
  if (is_leader()) announce_commit();
}

void Driver::store_entries(const raft_update& update, const raft_event& event, const Step& context, Instant now) {
  ROOKERY_CHECK(update.entries.index > committed_);
  const raft_entry& first = update.entries.batch[0];
  std::vector<LogEntry> entries;
  if (context.entries.empty()) {  // The only entry that libraft makes by itself is a new leader's barrier.
    const std::string_view payload(static_cast<const char*>(first.buf.base), first.buf.len);
    entries.push_back({first.term, EntryKind::barrier, std::make_shared<const std::string>(payload)});
  } else {  // It leaves out those at the front that the log has.
    const auto fresh = context.entries.last(update.entries.n);
    entries.assign(fresh.begin(), fresh.end());
  }
  if (event.type != RAFT_SUBMIT) raft_free(first.batch);

  reported_ = std::min<LogIndex>(reported_, update.entries.index - 1);
  // If the others had our change and a crash took it from us, the longest log could be that of a member who no
  // longer votes, and nobody could win.
  const bool silences = event.type == RAFT_SUBMIT && entries.front().kind == EntryKind::membership &&
                        safeguards_.keep(Safeguard::sync_own_change_first);
  log_.replace(update.entries.index, std::move(entries), silences, now);
  ROOKERY_CHECK(is_same(raft_->configuration, log_.membership()));
}

/// A step cannot be started inside another, so the steps that one calls for come here.
void Driver::after_step(Instant now) {
  if (!is_leader()) {
    heir_ = 0;
    in_flight_.clear();
    return;
  }
  if (std::exchange(led_term_, term()) != term()) {
    next_heartbeat_ = now + heartbeat_interval;
    // Only an entry of our own term tells us what is committed.
    if (log_.term_at(log_.last()) != term())
      append(EntryKind::barrier, std::make_shared<const std::string>(8, '\0'), now);
  }
  // Under load a transfer to a member that is still catching up nearly always fails.
  if (heir_ != 0 && match_index(heir_) == log_.last()) {
    raft_event event{.type = RAFT_TRANSFER};
    event.transfer.server_id = std::exchange(heir_, 0);
    step(event, {}, now);
  }
  if (now >= heir_deadline_) heir_ = 0;
}

void Driver::on_log_written(std::size_t writes, Instant now) {
  if (log_.is_silenced()) {
    // The others' disks may be as slow as ours, and their votes may have to wait for an earlier write too.
    const Instant::duration took = now - log_.oldest_write().value_or(now);
    // The random share of libraft's timeout keeps the members from campaigning at the same moment afterwards.
    const Millis timeout = is_leader() ? Millis() : Millis(raft_timeout(raft_.get()) - raft_->election_timer_start);
    votes_due_ = now + timeout + std::min<Instant::duration>(2 * took, longest_wait_for_votes);
  }
  log_.on_written(writes);
  if (!log_.is_silenced()) {
    for (auto& [to, message] : std::exchange(held_, {})) transport_.send(to, *message);
  }
  if (log_.durable() > reported_) {
    raft_event event{.type = RAFT_PERSISTED_ENTRIES};
    event.persisted_entries.index = reported_ = log_.durable();
    step(event, {}, now);
    after_step(now);
  }
  log_.release_payloads(log_.membership().members.size() == 1 ? applied_.index : 0);
}

void Driver::on_link_closed(DiskId peer, Instant now) {
  if (peer != leader() || is_leader()) return;
  heard_leader_ = {};
  plan_early_campaign(peer, now);
}

void Driver::set_hears_majority(bool hears, Instant now) {
  if (hears && !hears_majority_ && leader() == 0 && early_campaign_.times.empty()) plan_early_campaign(0, now);
  hears_majority_ = hears;
}

void Driver::on_resumed(Instant now) {
  // A follower that is paused again and again must still campaign in the end. So it waits only if it has heard from
  // the leader since it last woke.
  if (is_leader() || (leader() != 0 && heard_leader_ + time_to_be_heard >= waking_until_))
    waking_until_ = now + time_to_be_heard;
}

void Driver::plan_early_campaign(DiskId lost_leader, Instant now) {
  // The survivors take turns, so that they do not split the vote.
  constexpr int rounds = 6;
  constexpr Millis gap = 15ms;
  early_campaign_ = {term(), lost_leader, {}};
  Instant time = now + shortest_silence;
  for (int round = 0; round < rounds; ++round) {
    for (const RaftMember& holder : log_.membership().members) {
      if (!holder.is_voter || holder.disk == lost_leader) continue;
      if (holder.disk == self_) early_campaign_.times.push_back(time);
      time += gap;
    }
  }
}

void Driver::allow_for_slow_links(Millis allowance) {
  if (allowance == slow_link_allowance_) return;
  slow_link_allowance_ = allowance;
  raft_set_election_timeout(raft_.get(), in_ms(current_election_timeout()));
}

Instant Driver::next_tick() const {
  // On a leader libraft's own timer can stay in the past.
  if (is_leader()) return next_heartbeat_;
  return early_campaign_.times.empty() ? election_due() : std::min(election_due(), early_campaign_.times.front());
}

/// An election needs two syncs in a row: the candidate's and a voter's. If those take longer than the election timeout,
/// each new campaign would void the votes that are still on their way to the disk, and nobody would ever win.
Instant Driver::election_due() const {
  const Instant timeout = std::max(Instant(Millis(raft_timeout(raft_.get()))), waking_until_);
  if (!safeguards_.keep(Safeguard::wait_for_slow_votes)) return timeout;
  return log_.is_silenced() ? Instant::max() : std::max(timeout, votes_due_);
}

void Driver::tick(Instant now) {
  if (!early_campaign_.times.empty() && now >= early_campaign_.times.front()) campaign_early(now);
  if (now < next_tick()) return;
  next_heartbeat_ = now + heartbeat_interval;
  step_timeout(is_leader() ? quorum_timeout(now) : current_election_timeout(), now);
}

/// For how long a leader goes on without answers from a majority. Going on is always safe, since `Peers::leads` decides
/// what the leader may confirm, and a leader that the others cannot hear is replaced in any case.
Millis Driver::quorum_timeout(Instant now) const {
  if (now < waking_until_) return 24h;
  // When the links slow down all at once, the answers are late by a whole round trip before that can be measured.
  return hears_majority_ ? 3 * current_election_timeout() : current_election_timeout();
}

/// Has libraft check its timers as if the election timeout were `timeout`.
void Driver::step_timeout(Millis timeout, Instant now) {
  // Setting the timeout also draws a follower's random share of it anew, so it is set only if it differs.
  const bool differs = timeout != current_election_timeout();
  if (differs) raft_set_election_timeout(raft_.get(), in_ms(timeout));
  raft_event event{.type = RAFT_TIMEOUT};
  step(event, {}, now);
  if (differs) raft_set_election_timeout(raft_.get(), in_ms(current_election_timeout()));
  after_step(now);
}

/// This goes through the pre-vote, so one broken link does not depose a leader whom the others still hear.
void Driver::campaign_early(Instant now) {
  early_campaign_.times.pop_front();
  if (term() != early_campaign_.term || (leader() != 0 && leader() != early_campaign_.lost_leader)) {
    return early_campaign_.times.clear();
  }
  step_timeout(1ms, now);
}

bool Driver::is_handing_over() const { return is_leader() && (heir_ != 0 || raft_transferee(raft_.get()) != 0); }

bool Driver::can_submit() const {
  return is_leader() && !is_handing_over() && log_.last() - committed_ < most_uncommitted &&
         log_.queued_writes() < most_queued_writes;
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

/// Changing one member at a time is safe only once the leader has committed in its own term.
bool Driver::can_change() const {
  return can_submit() && applied_.term == term() && log_.membership_at(log_.last()).first <= applied_.index;
}

bool Driver::change(const Membership& next, Instant now) {
  ROOKERY_CHECK(can_change() && next.voters() > 0);
  // A leader that takes its own vote away can leave two leaders in a term, or none for ever.
  if (!next.votes(self_) && safeguards_.keep(Safeguard::keep_leader_a_voter)) return false;
  append(EntryKind::membership, std::make_shared<const std::string>(next.encode()), now);
  return true;
}

void Driver::hand_over(DiskId heir, Instant now) {
  if (!is_leader() || is_handing_over() || heir == self_ || !log_.membership().votes(heir)) return;
  heir_ = heir;
  heir_deadline_ = now + current_election_timeout();
  after_step(now);
}

std::optional<LogEntry> Driver::take_committed(Instant now) {
  LogEntry entry = log_.read(++applied_.index);
  applied_.term = entry.term;
  if (entry.kind == EntryKind::command) return entry;
  if (entry.kind == EntryKind::membership) {
    applied_.membership_index = applied_.index;
    applied_.membership = log_.membership_at(applied_.index).second;
    settle_membership(applied_.index, now);
  }
  return std::nullopt;
}

/// Tells libraft that the membership in force at `up_to` is committed. It takes no further change until it knows.
void Driver::settle_membership(LogIndex up_to, Instant now) {
  const auto& [index, membership] = log_.membership_at(up_to);
  if (index == 0) return;
  raft_event event{.type = RAFT_CONFIGURATION};
  event.configuration = {index, decode_configuration(membership.encode())};
  step(event, {}, now);
}

void Driver::compact(const Position& position, LogIndex keep_from, Instant now) {
  if (position.index <= log_.checkpoint().index) return;
  // A member that gets this checkpoint goes on from its entry, whose term must outlive the next checkpoint.
  keep_from = std::clamp(keep_from, log_.first(), position.index);
  raft_event event{.type = RAFT_SNAPSHOT};
  event.snapshot = {to_metadata(position), static_cast<unsigned>(position.index + 1 - keep_from)};
  step(event, {}, now);
  log_.compact(position, keep_from, now);
}

}  // namespace rookery::replica
