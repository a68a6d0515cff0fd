#include "member/state/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/proto.hpp"
#include "member/state/legacy.hpp"
#include "member/state/reconfig.hpp"
#include "member/state/state.pb.h"
#include "member/state/transaction.hpp"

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
  changes_.clear();
  tree_.acls().sweep();
  if (command.caller != Command::no_caller) return execute_request(batch, command, reply);
  if (command.op == command::open_session) return open_session(batch, command.body);
  if (command.op == command::attach_session) return attach_session(command.body);
  if (command.op == command::expire_session) return expire_session(batch, command.body);
  if (command.op == command::found) return found(batch, command.body);
  if (command.op == OpCode::reconfig) return reconfig(batch, command, reply);
  ROOKERY_CHECK(command.op == command::reap);
  reap(batch, command.body);
  return {};
}

Outcome Machine::execute_request(const Batch& batch, const Command& command, Buffer& reply) {
  const Caller& caller = batch.caller_of(command);
  const Session* session = find_session(caller.session);
  if (session == nullptr) return {Error::session_expired};
  if (session->attach != caller.attach) return {Error::session_moved};

  wire::Reader body(command.body);
  switch (command.op) {
#define ROOKERY_COMMAND(name, opcode, privilege, Body, handler, ...) \
  case OpCode::name:                                                 \
    return this->handler(batch, caller, wire::read_body<Body>(body), reply);
#include "wire/operations.def"
    case OpCode::reconfig:
      return reconfig(batch, command, reply);
    default:
      return write(batch, command, reply);
  }
}

Outcome Machine::write(const Batch& batch, const Command& command, Buffer& reply) {
  // A write that fails uses up its zxid too, as in ZooKeeper.
  Applier applier(tree_, next_stamp(batch), changes_);
  if (command.czxid_prefix && legacy::violates_czxid_prefix(tree_, command)) return {Error::bad_version};
  const WriteContext context{tree_, tree_.acls(), batch.behaviour, batch.rules, batch.caller_of(command), applier};
  wire::Reader body(command.body);
  return {run_write(context, command.op, body, reply)};
}

/// A sync changes nothing. Once it is applied, so is every write that was committed before it.
Outcome Machine::sync(const Batch& /*batch*/, const Caller& /*caller*/, std::string_view path, Buffer& reply) {
  wire::write(reply, path);
  return {};
}

/// The failure of a part is reported in the body of the reply, so the multi itself always succeeds.
Outcome Machine::multi(const Batch& batch, const Caller& caller, wire::Raw request, Buffer& reply) {
  Applier applier(tree_, next_stamp(batch), changes_);
  run_multi({tree_, tree_.acls(), batch.behaviour, batch.rules, caller, applier}, request.bytes, reply);
  return {};
}

Outcome Machine::close_session(const Batch& batch, const Caller& caller, wire::NoBody /*request*/, Buffer& /*reply*/) {
  return end_session(batch, caller.session);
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

Outcome Machine::expire_session(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::ExpireSession>(body);
  const SessionId id{request.session()};
  const Session* session = find_session(id);
  if (session == nullptr || session->attach != request.attach() || batch.term != request.term()) return {};
  return end_session(batch, id);
}

Outcome Machine::end_session(const Batch& batch, SessionId id) {
  Applier applier(tree_, next_stamp(batch), changes_);
  while (!tree_.ephemerals_of(id).empty()) applier.apply(mutation::Remove{tree_.ephemerals_of(id).begin()->second});
  sessions_.erase(id);
  session_ids_.erase(id);
  changed_sessions_.insert(id);
  return {Error::ok, Outcome::Effect::ended, id};
}

void Machine::reap(const Batch& batch, std::string_view body) {
  // The node may have got a child or new data since the leader proposed this command.
  Node* node = tree_.find(parse_own<pb::Reap>(body).path());
  if (node == nullptr || !node->is_due_for_reaping(batch.unix_ms)) return;
  Applier(tree_, next_stamp(batch), changes_).apply(mutation::Remove{node});
}

Outcome Machine::found(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::Found>(body);
  const std::uint64_t earlier = std::exchange(ensemble_, request.ensemble());
  if (earlier == ensemble_) return {};
  if (earlier != 0) {
    // The data was restored or recovered, so clients may hold zxids of lost writes as fencing tokens. The zxid jumps
    // ahead to a value that follows the clock, so that none of those zxids is used again.
    constexpr std::int64_t zxids_per_millisecond = 64'000;
    last_zxid_ = std::max(last_zxid_, Zxid{batch.unix_ms * zxids_per_millisecond});
    while (!session_ids_.empty()) end_session(batch, *session_ids_.begin());
  }
  Roster roster = parse_roster(request.roster()).value_or(Roster());
  if (roster != roster_) set_roster(std::move(roster), next_stamp(batch));
  return {Error::ok, earlier != 0 ? Outcome::Effect::new_timeline : Outcome::Effect::none};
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
