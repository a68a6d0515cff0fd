#include "member/state/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/proto.hpp"
#include "member/state/legacy.hpp"
#include "member/state/reconfig.hpp"
#include "member/state/state.pb.h"

namespace rookery::state {

using wire::OpCode;

bool Session::has_password(std::string_view given) const {
  if (given.size() != password.size()) return false;
  // The loop takes the same time wherever the first difference is, so its timing gives no hint about the password.
  int difference = 0;
  for (std::size_t at = 0; at < given.size(); ++at) difference |= given[at] ^ password[at];
  return difference == 0;
}

const Session* Machine::find_session(SessionId id) const {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : &found->second;
}

Outcome Machine::execute(const Batch& batch, const Command& command, Buffer& reply) {
  Slice slice = Slice::endless();
  const std::optional<Outcome> outcome = start(batch, command, reply, slice);
  ROOKERY_CHECK(outcome.has_value());
  return *outcome;
}

std::optional<Outcome> Machine::start(const Batch& batch, const Command& command, Buffer& reply, Slice& slice) {
  ROOKERY_CHECK(std::holds_alternative<std::monostate>(unfinished_));
  changes_.clear();
  tree_.acls().sweep();
  const Started started = dispatch(batch, command, reply, slice);
  return started ? started : resume(batch, command, reply, slice);
}

std::optional<Outcome> Machine::resume(const Batch& batch, const Command& command, Buffer& reply, Slice& slice) {
  Outcome outcome;
  bool is_finished = false;
  if (auto* parts = std::get_if<Multi>(&unfinished_)) {
    Applier applier(tree_, {last_zxid_, batch.unix_ms}, changes_);
    is_finished = parts->resume({tree_, tree_.acls(), batch.behaviour, batch.rules, batch.caller_of(command), applier},
                                reply, slice);
  } else if (const auto* end = std::get_if<EndOfSession>(&unfinished_)) {
    is_finished = end_session(batch, end->session, slice);
    outcome = {Error::ok, Outcome::Effect::ended, end->session};
  } else {
    is_finished = end_timeline(batch, std::get<EndOfTimeline>(unfinished_), slice);
    outcome = {Error::ok, Outcome::Effect::new_timeline};
  }
  if (!is_finished) return std::nullopt;
  unfinished_.emplace<std::monostate>();
  return outcome;
}

std::optional<Changes> Machine::take_large_changes() {
  if (!changes_.is_large()) return std::nullopt;
  return std::exchange(changes_, {});
}

Machine::Started Machine::dispatch(const Batch& batch, const Command& command, Buffer& reply, Slice& slice) {
  if (command.caller != Command::no_caller) return execute_request(batch, command, reply, slice);
  if (command.op == command::open_session) return open_session(batch, command.body);
  if (command.op == command::attach_session) return attach_session(command.body);
  if (command.op == command::expire_session) return expire_session(batch, command.body);
  if (command.op == command::found) return found(batch, command.body);
  if (command.op == OpCode::reconfig) return reconfig(batch, command, reply);
  ROOKERY_CHECK(command.op == command::reap);
  reap(batch, command.body, slice);
  return Outcome{};
}

Machine::Started Machine::execute_request(const Batch& batch, const Command& command, Buffer& reply, Slice& slice) {
  const Caller& caller = batch.caller_of(command);
  const Session* session = find_session(caller.session);
  if (session == nullptr) return Outcome{Error::session_expired};
  if (session->attach != caller.attach) return Outcome{Error::session_moved};

  wire::Reader body(command.body);
  switch (command.op) {
#define ROOKERY_COMMAND(name, opcode, privilege, Body, handler, ...) \
  case OpCode::name:                                                 \
    return this->handler(batch, caller, wire::read_body<Body>(body), reply);
#include "wire/operations.def"
    case OpCode::reconfig:
      return reconfig(batch, command, reply);
    default:
      return write(batch, command, reply, slice);
  }
}

Outcome Machine::write(const Batch& batch, const Command& command, Buffer& reply, Slice& slice) {
  // A write that fails uses up its zxid too, as in ZooKeeper.
  Applier applier(tree_, next_stamp(batch), changes_);
  if (command.czxid_prefix && legacy::violates_czxid_prefix(tree_, command)) return {Error::bad_version};
  const WriteContext context{tree_, tree_.acls(), batch.behaviour, batch.rules, batch.caller_of(command), applier};
  wire::Reader body(command.body);
  return {run_write(context, command.op, body, reply, slice)};
}

/// A sync changes nothing. Once it is applied, so is every write that was committed before it.
Machine::Started Machine::sync(const Batch& /*batch*/, const Caller& /*caller*/, std::string_view path, Buffer& reply) {
  wire::write(reply, path);
  return Outcome{};
}

/// The failure of a part is reported in the body of the reply, so the multi itself always succeeds.
Machine::Started Machine::multi(const Batch& batch, const Caller& /*caller*/, wire::Raw request, Buffer& reply) {
  next_stamp(batch);
  unfinished_.emplace<Multi>(request.bytes, reply.size());
  return std::nullopt;
}

Machine::Started Machine::close_session(const Batch& batch, const Caller& caller, wire::NoBody /*request*/,
                                        Buffer& /*reply*/) {
  return begin_to_end(batch, caller.session);
}

Outcome Machine::open_session(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::OpenSession>(body);
  // As in ZooKeeper, the top byte of a session id is the member's id. The other bytes are a serial number that follows
  // the clock, so that a new ensemble does not repeat the ids of an old one.
  constexpr std::uint64_t serial_mask = (std::uint64_t{1} << 56) - 1;
  last_session_serial_ =
      std::max(last_session_serial_ + 1, static_cast<std::uint64_t>(batch.unix_ms) << 14 & serial_mask);
  const SessionId id{static_cast<std::int64_t>(batch.id.member << 56 | (last_session_serial_ & serial_mask))};
  const bool is_new = sessions_.emplace(id, Session{request.password(), Millis(request.timeout_ms()), 1}).second;
  ROOKERY_CHECK(is_new);
  session_ids_.insert(id);
  changed_sessions_.insert(id);
  next_stamp(batch);  // Opening a session uses up a zxid, as in ZooKeeper.
  return {Error::ok, Outcome::Effect::attached, id};
}

Outcome Machine::attach_session(std::string_view body) {
  const auto request = parse_own<pb::AttachSession>(body);
  const auto found = sessions_.find(SessionId{request.session()});
  if (found == sessions_.end() || !found->second.has_password(request.password())) return {Error::session_expired};
  found->second.timeout = Millis(request.timeout_ms());
  ++found->second.attach;
  changed_sessions_.insert(found->first);
  return {Error::ok, Outcome::Effect::attached, found->first};
}

Machine::Started Machine::expire_session(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::ExpireSession>(body);
  const SessionId id{request.session()};
  const Session* session = find_session(id);
  if (session == nullptr || session->attach != request.attach() || batch.term != request.term()) return Outcome{};
  return begin_to_end(batch, id);
}

Machine::Started Machine::begin_to_end(const Batch& batch, SessionId id) {
  next_stamp(batch);
  // Growing the list later would copy it, in one long step.
  changes_.list.reserve(tree_.ephemerals_of(id).size());
  unfinished_.emplace<EndOfSession>(EndOfSession{id});
  return std::nullopt;
}

bool Machine::end_session(const Batch& batch, SessionId id, Slice& slice) {
  Applier applier(tree_, {last_zxid_, batch.unix_ms}, changes_);
  while (!tree_.ephemerals_of(id).empty()) {
    if (slice.is_over()) return false;
    Node* node = tree_.ephemerals_of(id).begin()->second;
    slice.add_copy(node->data.size());
    applier.apply(mutation::Remove{node});
    slice.add_node(changes_.list.back().path.size());
  }
  sessions_.erase(id);
  session_ids_.erase(id);
  changed_sessions_.insert(id);
  return true;
}

void Machine::reap(const Batch& batch, std::string_view body, Slice& slice) {
  slice.add_node(body.size());
  // The node may have got a child or new data since the leader proposed this command.
  Node* node = tree_.find(parse_own<pb::Reap>(body).path());
  if (node == nullptr || !node->is_due_for_reaping(batch.unix_ms)) return;
  Applier(tree_, next_stamp(batch), changes_).apply(mutation::Remove{node});
}

Machine::Started Machine::found(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::Found>(body);
  const std::uint64_t earlier = std::exchange(ensemble_, request.ensemble());
  if (earlier == ensemble_) return Outcome{};
  Roster roster = parse_roster(request.roster()).value_or(Roster());
  if (earlier == 0) {
    if (roster != roster_) set_roster(std::move(roster), next_stamp(batch));
    return Outcome{};
  }
  // The data was restored or recovered, so clients may hold zxids of lost writes as fencing tokens. The zxid jumps
  // ahead to a value that follows the clock, so that none of those zxids is used again.
  constexpr std::int64_t zxids_per_millisecond = 64'000;
  last_zxid_ = std::max(last_zxid_, Zxid{batch.unix_ms * zxids_per_millisecond});
  unfinished_.emplace<EndOfTimeline>(EndOfTimeline{std::move(roster)});
  return std::nullopt;
}

bool Machine::end_timeline(const Batch& batch, EndOfTimeline& end, Slice& slice) {
  while (!session_ids_.empty()) {
    if (slice.is_over()) return false;
    slice.add(1);
    const SessionId id = *session_ids_.begin();
    if (end.ending != id) next_stamp(batch);  // Each session's end is a transaction of its own.
    end.ending = id;
    const bool has_ended = end_session(batch, id, slice);
    if (!has_ended) return false;
  }
  if (end.roster != roster_) set_roster(std::move(end.roster), next_stamp(batch));
  return true;
}

Outcome Machine::reconfig(const Batch& batch, const Command& command, Buffer& reply) {
  const Stamp stamp = next_stamp(batch);
  Roster roster = roster_;
  const ReconfigRefusal refusal =
      change_roster(roster, roster_version_, Reconfig::decode(command.body), batch.id.member);
  if (refusal.error != Error::ok) return {.error = refusal.error, .reason = refusal.reason};
  const Node& config = *tree_.find(config_path);
  if (!config.acl->permits(batch.caller_of(command), permission::write))
    return {.error = Error::no_auth, .reason = "it needs WRITE on /zookeeper/config"};
  set_roster(std::move(roster), stamp);
  wire::write(reply, wire::DataReply{config.data.bytes(), config.stat()});
  return {};
}

void Machine::set_roster(Roster roster, Stamp stamp) {
  roster_ = std::move(roster);
  roster_version_ = stamp.zxid;
  const std::string text = roster_.empty() ? "" : fmt::format("{}version={:x}", text_of(roster_), to_int(stamp.zxid));
  Applier(tree_, stamp, changes_).apply(mutation::SetConfig{text});
}

Stamp Machine::next_stamp(const Batch& batch) {
  last_zxid_ = Zxid{to_int(last_zxid_) + 1};
  return {last_zxid_, batch.unix_ms};
}

}  // namespace rookery::state
