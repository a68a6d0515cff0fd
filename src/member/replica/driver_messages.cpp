// libraft's messages, in and out, and the safeguards that are kept on their way.

#include <algorithm>

#include "base/limits.hpp"
#include "member/replica/driver.hpp"
#include "member/replica/libraft.hpp"
#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

/// A disk that hangs must not make us hold messages without end. Raft gets over losing some.
constexpr std::size_t most_held = 256;
/// A follower holds in memory what it has been sent and has not yet synced.
constexpr std::size_t most_bytes_in_flight = 32 * limits::mib;
constexpr std::size_t entry_overhead_bytes = 256;
/// Old entries are read from the disk, so one step sends only so many more than libraft has asked for.
constexpr LogIndex most_further_entries = 256;

unsigned char version_of(const pb::Raft& message) { return static_cast<unsigned char>(message.version()); }
unsigned short features_of(const pb::Raft& message) { return static_cast<unsigned short>(message.features()); }

}  // namespace

void Driver::receive(DiskId from, pb::Raft& message, Instant now) {
  if (message.type() == RAFT_APPEND_ENTRIES) {
    receive_append(from, message, now);
  } else if (message.type() == RAFT_APPEND_ENTRIES_RESULT) {
    receive_append_result(from, message, now);
  } else if (message.type() == RAFT_REQUEST_VOTE) {
    receive_vote_request(from, message, now);
  } else if (message.type() == RAFT_REQUEST_VOTE_RESULT && raft_state(raft_.get()) == RAFT_CANDIDATE) {
    // In any other state the handler would read a candidate's fields all the same.
    raft_message result{.type = RAFT_REQUEST_VOTE_RESULT};
    result.request_vote_result = {version_of(message), message.term(),       message.granted(),
                                  message.pre_vote(),  features_of(message), 0};
    step_message(from, result, {}, now);
  } else if (message.type() == RAFT_TIMEOUT_NOW) {
    raft_message order{.type = RAFT_TIMEOUT_NOW};
    order.timeout_now = {version_of(message), message.term(), message.index(), message.log_term()};
    step_message(from, order, {}, now);
  }
  after_step(now);
}

void Driver::receive_vote_request(DiskId from, const pb::Raft& message, Instant now) {
  raft_message request{.type = RAFT_REQUEST_VOTE};
  request.request_vote = {version_of(message),      message.term(),    from, message.index(), message.log_term(),
                          message.disrupt_leader(), message.pre_vote()};
  if (raft_state(raft_.get()) != RAFT_FOLLOWER) return step_message(from, request, {}, now);

  if (from == leader()) heard_leader_ = {};  // A leader that asks for votes has stepped down.
  // A follower would refuse its vote until it campaigns itself, and one that cannot campaign, for ever.
  if (now - heard_leader_ >= current_election_timeout() && safeguards_.keep(Safeguard::end_loyalty))
    request.request_vote.disrupt_leader = true;

  // A member that has missed its own promotion would refuse too, which can deadlock an ensemble that is all there.
  // So it is a voter for this one step: the candidate counts only those whom it knows to be.
  if (!safeguards_.keep(Safeguard::vote_in_any_role)) return step_message(from, request, {}, now);
  raft_server as_voter{self_, raft_->address, RAFT_VOTER};
  const raft_configuration own = std::exchange(raft_->configuration, {&as_voter, 1});
  step_message(from, request, {}, now);
  raft_->configuration = own;
}

void Driver::receive_append_result(DiskId from, const pb::Raft& message, Instant now) {
  LogIndex last = message.index();
  const bool is_rejection = is_leader() && message.rejected() != 0 && message.term() == term();
  // A late rejection would take the peer back behind what it is known to have, and it would get no more entries.
  if (is_rejection && safeguards_.keep(Safeguard::drop_stale_rejections)) {
    if (message.rejected() <= match_index(from)) return;
    last = std::max(last, match_index(from));
  }
  const auto step_result = [&](LogIndex rejected, LogIndex index) {
    raft_message result{.type = RAFT_APPEND_ENTRIES_RESULT};
    result.append_entries_result = {version_of(message), message.term(), rejected, index, features_of(message), 0};
    step_message(from, result, {}, now);
  };
  // A member that restarts on a snapshot does not acknowledge it, and libraft would send the next one, and the next.
  // But a rejection names an entry that is durable there. If we hold it too, the logs match that far.
  if (is_rejection && match_index(from) < log_.first() && log_.holds(message.index(), message.log_term()))
    step_result(0, message.index());
  if (is_rejection) in_flight_.erase(from);
  step_result(message.rejected(), last);
}

void Driver::receive_append(DiskId from, pb::Raft& message, Instant now) {
  if (message.term() < term()) return step_append(from, message, {}, now);
  heard_leader_ = now;
  votes_due_ = {};
  early_campaign_.times.clear();
  const auto matches = [&] { return log_.holds(message.index(), message.log_term()); };
  if (message.is_notice()) {
    if (message.term() == term() && matches()) step_append(from, message, {}, now);
    return;
  }

  std::vector<LogEntry> all;
  for (pb::Raft::Entry& entry : *message.mutable_entries()) {
    all.push_back({entry.term(), static_cast<EntryKind>(entry.kind()),
                   std::make_shared<const std::string>(std::move(*entry.mutable_payload()))});
  }
  std::span<LogEntry> rest = all;
  // libraft would append entries from below the checkpoint at the end of the log.
  if (const Position& checkpoint = log_.checkpoint();
      message.index() < checkpoint.index && safeguards_.keep(Safeguard::skip_checkpointed_entries)) {
    rest = rest.subspan(std::min<std::size_t>(checkpoint.index - message.index(), rest.size()));
    message.set_index(checkpoint.index);
    message.set_log_term(checkpoint.term);
  }

  const auto is_change = [](const LogEntry& entry) { return entry.kind == EntryKind::membership; };
  while (!rest.empty() && matches()) {
    // libraft files a change under the index of the first new entry of its message, so it must be that entry.
    const auto end = safeguards_.keep(Safeguard::split_before_changes)
                         ? std::find_if(rest.begin() + 1, rest.end(), is_change)
                         : rest.end();
    const std::span<LogEntry> part(rest.begin(), end);
    // No change is made before the one before it is committed. Unless libraft knows, it rolls back past both.
    if (is_change(part.front()) && safeguards_.keep(Safeguard::settle_previous_change)) {
      if (is_leader()) step_append(from, message, {}, now);
      settle_membership(message.index(), now);
    }
    step_append(from, message, part, now);
    rest = rest.subspan(part.size());
    if (rest.empty()) return;
    message.set_index(message.index() + part.size());
    message.set_log_term(part.back().term);
  }
  step_append(from, message, {}, now);
}

void Driver::step_append(DiskId from, const pb::Raft& header, std::span<LogEntry> entries, Instant now) {
  // libraft or we free the entries' batch, so a token stands in for it and the payloads stay where they are.
  void* batch = entries.empty() ? nullptr : raft_malloc(1);
  std::vector<raft_entry> converted;
  for (const LogEntry& entry : entries) converted.push_back(to_raft(entry, batch));
  raft_message append{.type = RAFT_APPEND_ENTRIES};
  append.append_entries = {version_of(header),
                           header.term(),
                           header.index(),
                           header.log_term(),
                           header.commit(),
                           converted.data(),
                           static_cast<unsigned>(converted.size())};
  step_message(from, append, {entries, header.is_notice(), header.term() < term()}, now);
  if (header.term() == term()) followed_term_ = term();
}

void Driver::step_message(DiskId from, raft_message& message, Step context, Instant now) {
  message.server_id = from;
  message.server_address = "";
  raft_event event{.type = RAFT_RECEIVE};
  event.receive.message = &message;
  step(event, context, now);
}

void Driver::emit(const raft_message& message, const Step& context) {
  if (context.is_notice) return;
  pb::Raft out;
  out.set_type(message.type);
  const auto fill = [&out](const auto& fields, raft_index index, raft_term log_term) {
    out.set_version(fields.version);
    out.set_term(fields.term);
    out.set_index(index);
    out.set_log_term(log_term);
  };
  switch (message.type) {
    case RAFT_APPEND_ENTRIES:
      fill(message.append_entries, message.append_entries.prev_log_index, message.append_entries.prev_log_term);
      out.set_commit(message.append_entries.leader_commit);
      return emit_append(message.server_id, out, message.append_entries.n_entries);
    case RAFT_INSTALL_SNAPSHOT:
      return transport_.send_snapshot(message.server_id);
    case RAFT_APPEND_ENTRIES_RESULT: {
      // A reply to an earlier term has no index set. If its sender leads again, it takes that as an acknowledgement.
      const bool is_blank = context.is_stale && safeguards_.keep(Safeguard::blank_stale_replies);
      fill(message.append_entries_result, is_blank ? 0 : message.append_entries_result.last_log_index, 0);
      out.set_rejected(is_blank ? 0 : message.append_entries_result.rejected);
      if (out.rejected() != 0 && out.index() <= std::max(log_.durable(), log_.checkpoint().index))
        out.set_log_term(log_.term_at(out.index()));
      out.set_features(message.append_entries_result.features);
      break;
    }
    case RAFT_REQUEST_VOTE:
      fill(message.request_vote, message.request_vote.last_log_index, message.request_vote.last_log_term);
      out.set_pre_vote(message.request_vote.pre_vote);
      out.set_disrupt_leader(message.request_vote.disrupt_leader);
      break;
    case RAFT_REQUEST_VOTE_RESULT:
      fill(message.request_vote_result, 0, 0);
      out.set_pre_vote(message.request_vote_result.pre_vote);
      out.set_granted(message.request_vote_result.vote_granted);
      out.set_features(message.request_vote_result.features);
      // A refused pre-vote echoes the candidate's term, so the member with the best log could stay behind for ever.
      if (out.pre_vote() && !out.granted() && safeguards_.keep(Safeguard::tell_term_in_refusals))
        out.set_term(std::max(out.term(), term()));
      break;
    case RAFT_TIMEOUT_NOW:
      fill(message.timeout_now, message.timeout_now.last_log_index, message.timeout_now.last_log_term);
      break;
  }
  post(message.server_id, out);
}

/// In messages of bounded size, for as long as there is room. A silent peer is offered its backlog at every submit,
/// so nothing is loaded before that is known.
///
/// libraft stops at 64 entries that a follower has not synced, and sends those again and again if the follower misses a
/// heartbeat. The driver instead goes on from the last entry that it has sent, up to a bound in bytes. A follower
/// applies committed entries from memory, so it stays up to date while its disk is slow or stalls.
void Driver::emit_append(DiskId to, pb::Raft& header, std::size_t entries) {
  const Transport::Room room = transport_.room_to(to);
  if (room == Transport::Room::none) return;

  LogIndex last = header.index() + entries;
  const LogIndex match = match_index(to);
  InFlight& in_flight = in_flight_[to];
  in_flight.on_acknowledged(match);
  // Until a follower has acknowledged an entry that the log still has, libraft is searching for where to go on.
  const bool follows = log_.term_at(match) != 0;
  if (const std::optional<LogIndex> sent = in_flight.last(); sent && follows) {
    header.set_index(*sent);
    header.set_log_term(log_.term_at(*sent));
    if (in_flight.bytes() < most_bytes_in_flight) last = std::min(log_.last(), *sent + most_further_entries);
  }
  if (room == Transport::Room::for_heartbeats || last <= header.index()) return post(to, header);

  do {
    pb::Raft part = header;
    std::size_t bytes = 0;
    while (header.index() < last && bytes < limits::batch_bytes) {
      const LogEntry entry = log_.read(header.index() + 1);
      pb::Raft::Entry& added = *part.add_entries();
      added.set_term(entry.term);
      added.set_kind(static_cast<std::uint32_t>(entry.kind));
      added.set_payload(*entry.payload);
      bytes += entry.payload->size() + entry_overhead_bytes;
      header.set_index(header.index() + 1);
      header.set_log_term(entry.term);
    }
    post(to, part);
    if (follows) in_flight.on_sent(header.index(), bytes);
  } while (header.index() < last && in_flight.bytes() < most_bytes_in_flight && !log_.is_silenced() &&
           transport_.room_to(to) == Transport::Room::for_entries);
}

/// Otherwise followers learn of a commit only from the next entry or heartbeat.
void Driver::announce_commit() {
  for (const RaftMember& holder : log_.membership().members) {
    if (holder.disk == self_ || transport_.room_to(holder.disk) == Transport::Room::none) continue;
    pb::Raft notice;
    notice.set_type(RAFT_APPEND_ENTRIES);
    notice.set_is_notice(true);
    notice.set_term(term());
    notice.set_index(committed_);
    notice.set_log_term(log_.term_at(committed_));
    notice.set_commit(committed_);
    post(holder.disk, notice);
  }
}

void Driver::post(DiskId to, pb::Raft& message) {
  if (!log_.is_silenced()) return transport_.send(to, message);
  if (held_.size() < most_held) held_.emplace_back(to, std::make_unique<pb::Raft>(std::move(message)));
}

}  // namespace rookery::replica
