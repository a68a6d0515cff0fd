#include "member/state/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/proto.hpp"
#include "member/state/reconfig.hpp"
#include "member/state/state.pb.h"
#include "member/state/transaction.hpp"

namespace rookery::state {

using wire::OpCode;

bool Session::has_password(std::string_view given) const {
  if (given.size() != password.size()) return false;
  // Takes the same time wherever the first difference is.
  int difference = 0;
  for (std::size_t at = 0; at < given.size(); ++at) difference |= given[at] ^ password[at];
  return difference == 0;
}

const Session* Machine::find_session(SessionId id) const {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : &found->second;
}

Origin Machine::origin_of(MemberId member) const {
  const auto found = origins_.find(member);
  return found == origins_.end() ? Origin{} : found->second;
}

bool Machine::all_know_made_at() const {
  return std::ranges::all_of(roster_, [this](const ServerLine& server) {
    const std::uint64_t origin = origin_of(server.id).id;
    return origin == 0 || knows_made_at(origin);
  });
}

bool Machine::admit(const Batch& batch) {
  const Origin origin = origin_of(batch.id.member);
  const bool is_next = batch.id.number == 0 ? batch.replaces == origin.id
                                            : batch.id.origin == origin.id && batch.id.number == origin.last_number + 1;
  if (is_next) origins_[batch.id.member] = {batch.id.origin, batch.id.number};
  return is_next;
}

Outcome Machine::execute(const Batch& batch, const Command& command, Buffer& reply) {
  changes_.clear();
  tree_.acls().sweep();
  if (command.caller != Command::no_caller) return run_request(batch, command, reply);
  if (command.op == command::open_session) return open_session(batch, command.body);
  if (command.op == command::attach_session) return attach_session(command.body);
  if (command.op == command::expire_session) return expire_session(batch, command.body);
  if (command.op == command::found) return found(batch, command.body);
  if (command.op == OpCode::reconfig) return reconfig(batch, batch.caller_of(command), command.body, reply);
  ROOKERY_CHECK(command.op == command::reap);
  reap(batch, command.body);
  return {};
}

Outcome Machine::run_request(const Batch& batch, const Command& command, Buffer& reply) {
  const Caller& caller = batch.caller_of(command);
  const Session* session = find_session(caller.session);
  if (session == nullptr) return {Error::session_expired};
  if (session->attach != caller.attach) return {Error::session_moved};

  if (command.op == OpCode::close_session) return end_session(batch, caller.session);
  if (command.op == OpCode::reconfig) return reconfig(batch, caller, command.body, reply);
  wire::Reader body(command.body);
  if (command.op == OpCode::sync) {  // Having come through the log is all that it is for.
    wire::write(reply, body.read<std::string_view>());
    return {};
  }

  // A write that fails uses up its zxid too, as in ZooKeeper.
  Applier applier(tree_, next_stamp(batch), changes_);
  const WriteContext context{tree_, tree_.acls(), batch.rules, caller, applier};
  if (command.made_at != Zxid{}) {
    const Node* node = tree_.find(wire::Reader(command.body).read<std::string_view>());  // Each write starts with it.
    if (node != nullptr && node->czxid != command.made_at) return {Error::bad_version};
  }
  if (command.op == OpCode::multi) {
    ROOKERY_CHECK(wire::decode_multi(command.op, command.body, parts_));
    run_multi(context, parts_, reply);
    return {};
  }
  const wire::Operation operation = wire::read_operation(body, command.op);
  ROOKERY_CHECK(body.ok());
  return {run_write(context, operation, reply)};
}

Outcome Machine::open_session(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::OpenSession>(body);
  // The top byte is the member, as in ZooKeeper. The clock keeps a new ensemble from repeating an old one's ids.
  constexpr std::uint64_t serial_mask = (std::uint64_t{1} << 56) - 1;
  last_session_serial_ =
      std::max(last_session_serial_ + 1, static_cast<std::uint64_t>(batch.unix_ms) << 14 & serial_mask);
  const SessionId id{static_cast<std::int64_t>(batch.id.member << 56 | (last_session_serial_ & serial_mask))};
  ROOKERY_CHECK(sessions_.emplace(id, Session{request.password(), Millis(request.timeout_ms()), 1}).second);
  session_ids_.insert(id);
  changed_sessions_.insert(id);
  next_stamp(batch);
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
  // The node may have got a child or new data since the leader looked.
  Node* node = tree_.find(parse_own<pb::Reap>(body).path());
  if (node == nullptr || !node->is_due_for_reaping(batch.unix_ms)) return;
  Applier(tree_, next_stamp(batch), changes_).apply(mutation::Remove{node});
}

Outcome Machine::found(const Batch& batch, std::string_view body) {
  const auto request = parse_own<pb::Found>(body);
  const std::uint64_t earlier = std::exchange(ensemble_, request.ensemble());
  if (earlier == ensemble_) return {};
  if (earlier != 0) {
    // Clients may have seen writes that are now lost, and no zxid that they hold as a fencing token may come again.
    constexpr std::int64_t zxids_a_millisecond = 64'000;
    last_zxid_ = std::max(last_zxid_, Zxid{batch.unix_ms * zxids_a_millisecond});
    while (!session_ids_.empty()) end_session(batch, *session_ids_.begin());
  }
  Roster roster = parse_roster(request.roster()).value_or(Roster());
  if (roster != roster_) set_roster(std::move(roster), next_stamp(batch));
  return {Error::ok, earlier != 0 ? Outcome::Effect::new_timeline : Outcome::Effect::none};
}

Outcome Machine::reconfig(const Batch& batch, const Caller& caller, std::string_view body, Buffer& reply) {
  const Stamp stamp = next_stamp(batch);
  Roster roster = roster_;
  const ReconfigRefusal refusal = change_roster(roster, roster_version_, Reconfig::decode(body), batch.id.member);
  if (refusal.error != Error::ok) return {.error = refusal.error, .reason = refusal.reason};
  const Node& config = *tree_.find(config_path);
  if (!config.acl->permits(caller, permission::write))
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
