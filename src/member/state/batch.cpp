#include "member/state/batch.hpp"

#include <fmt/core.h>

#include "member/state/legacy.hpp"
#include "member/state/state.pb.h"

namespace rookery::state {
namespace {

void set_header(pb::Batch& batch, BatchId id, wire::BehaviourVersion behaviour) {
  batch.set_behaviour(behaviour);
  batch.set_known_behaviour(wire::latest_behaviour);
  batch.set_member(id.member);
  batch.set_origin(id.origin);
  batch.set_number(id.number);
}

}  // namespace

std::string command::open_session_body(std::string_view password, Millis timeout) {
  pb::OpenSession body;
  body.set_password(std::string(password));
  body.set_timeout_ms(static_cast<std::int32_t>(timeout.count()));
  return body.SerializeAsString();
}

std::string command::attach_session_body(SessionId session, std::string_view password, Millis timeout) {
  pb::AttachSession body;
  body.set_session(to_int(session));
  body.set_password(std::string(password));
  body.set_timeout_ms(static_cast<std::int32_t>(timeout.count()));
  return body.SerializeAsString();
}

std::string command::expire_session_body(SessionId session, std::uint64_t attach, Term term) {
  pb::ExpireSession body;
  body.set_session(to_int(session));
  body.set_attach(attach);
  body.set_term(term);
  return body.SerializeAsString();
}

std::string command::reap_body(std::string_view path) {
  pb::Reap body;
  body.set_path(std::string(path));
  return body.SerializeAsString();
}

std::string command::found_body(std::uint64_t ensemble, const Roster& roster) {
  pb::Found body;
  body.set_ensemble(ensemble);
  body.set_roster(text_of(roster));
  return body.SerializeAsString();
}

std::string registration(BatchId id, std::uint64_t replaces, bool resets_behaviours) {
  pb::Batch batch;
  set_header(batch, id, /*behaviour=*/1);
  batch.set_replaces(replaces);
  batch.set_resets_behaviours(resets_behaviours);
  return batch.SerializeAsString();
}

/// If a protobuf message has a field twice, the last value counts. So the time is appended, without parsing the batch.
void set_time(std::string& payload, std::int64_t unix_ms) {
  pb::Batch time;
  time.set_unix_ms(unix_ms);
  time.AppendToString(&payload);
}

BatchBuilder::BatchBuilder(const Rules& rules) : batch_(std::make_unique<pb::Batch>()) {
  pb::Batch::Rules& stored = *batch_->mutable_rules();
  stored.set_extended_types(rules.extended_types);
  stored.set_enforce_quota(rules.enforce_quota);
  stored.mutable_extra_schemes()->Assign(rules.extra_schemes.begin(), rules.extra_schemes.end());
  stored.set_max_tree_bytes(rules.max_tree_bytes);
}

BatchBuilder::~BatchBuilder() = default;

std::int32_t BatchBuilder::add_caller(const Caller& caller) {
  pb::Batch::Caller& stored = *batch_->add_callers();
  stored.set_session(to_int(caller.session));
  stored.set_attach(caller.attach);
  stored.set_unrestricted(caller.unrestricted);
  for (const Identity& identity : caller.identities) {
    pb::Batch::Identity& added = *stored.add_identities();
    added.set_scheme(identity.scheme);
    added.set_id(identity.id);
  }
  return batch_->callers_size() - 1;
}

void BatchBuilder::add_czxid_prefix(Zxid czxid) {
  const std::string body = wire::encode(czxid);
  wire::write(commands_, Command{.op = legacy::czxid_prefix, .body = body});
}

std::string BatchBuilder::finish(BatchId id, std::int64_t unix_ms) {
  set_header(*batch_, id, behaviour_);
  batch_->set_unix_ms(unix_ms);
  batch_->mutable_commands()->assign(commands_.view());
  std::string payload = batch_->SerializeAsString();
  behaviour_ = 1;
  batch_->clear_callers();
  commands_.clear();
  return payload;
}

Batch::Batch(const LogEntry& entry) : term(entry.term) {
  pb::Batch batch;
  ROOKERY_CHECK(batch.ParseFromString(*entry.payload));
  if (batch.behaviour() > wire::latest_behaviour) {
    throw Failure(fmt::format("the log needs behaviour version {}, and this release knows {}: run a newer Rookery",
                              batch.behaviour(), wire::latest_behaviour));
  }
  id = {batch.member(), batch.origin(), batch.number()};
  behaviour = batch.behaviour();
  known_behaviour = batch.known_behaviour();
  replaces = batch.replaces();
  resets_behaviours = batch.resets_behaviours();
  unix_ms = batch.unix_ms();
  const pb::Batch::Rules& stored = batch.rules();
  rules = {stored.extended_types(),
           stored.enforce_quota(),
           {stored.extra_schemes().begin(), stored.extra_schemes().end()},
           stored.max_tree_bytes()};
  callers_.reserve(batch.callers().size());
  for (const pb::Batch::Caller& caller : batch.callers()) {
    callers_.push_back({SessionId{caller.session()}, caller.attach(), caller.unrestricted()});
    for (const auto& identity : caller.identities())
      callers_.back().identities.push_back({identity.scheme(), identity.id()});
  }
  commands_ = std::move(*batch.mutable_commands());
  unread_ = wire::Reader(commands_);
}

Command Batch::next() {
  auto next = unread_.read<Command>();
  if (next.op == legacy::czxid_prefix) {
    const auto czxid = wire::Reader(next.body).read<Zxid>();
    next = unread_.read<Command>();
    next.czxid_prefix = czxid;
  }
  ROOKERY_CHECK(unread_.ok());
  return next;
}

const Caller& Batch::caller_of(const Command& command) const {
  static const Caller server{.unrestricted = true};
  return command.caller == Command::no_caller ? server : callers_.at(command.caller);
}

}  // namespace rookery::state
