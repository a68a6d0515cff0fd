#include "member/state/batch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "member/state/state.pb.h"

namespace rookery::state {
namespace {

constexpr std::uint32_t first_behaviour = 1;
constexpr std::uint32_t made_at_behaviour = 2;

/// The first release's origins are random throughout, so one in 16 million of them seems marked.
constexpr int random_origin_bits = 40;
constexpr std::uint64_t origin_mark = 0xb3a702;

void set_id(pb::Batch& batch, BatchId id) {
  batch.set_behaviour(std::max(batch.behaviour(), first_behaviour));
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

std::uint64_t marked_origin(std::uint64_t random) {
  return origin_mark << random_origin_bits | random >> (64 - random_origin_bits);
}

bool knows_made_at(std::uint64_t origin) { return origin >> random_origin_bits == origin_mark; }

std::string registration(BatchId id, std::uint64_t replaces) {
  pb::Batch batch;
  set_id(batch, id);
  batch.set_replaces(replaces);
  return batch.SerializeAsString();
}

/// Where a protobuf message has a field twice, the last value counts, so the batch need not be parsed.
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

void BatchBuilder::add_made_at(Zxid czxid) {
  batch_->set_behaviour(made_at_behaviour);
  const std::string body = wire::encode(czxid);
  wire::write(commands_, Command{.op = command::made_at, .body = body});
}

std::string BatchBuilder::finish(BatchId id, std::int64_t unix_ms) {
  set_id(*batch_, id);
  batch_->set_unix_ms(unix_ms);
  batch_->mutable_commands()->assign(commands_.view());
  std::string payload = batch_->SerializeAsString();
  batch_->clear_behaviour();
  batch_->clear_callers();
  commands_.clear();
  return payload;
}

Batch::Batch(const LogEntry& entry) : term(entry.term) {
  pb::Batch batch;
  ROOKERY_CHECK(batch.ParseFromString(*entry.payload));
  if (batch.behaviour() > behaviour_version) {
    throw Failure(fmt::format("the log needs behaviour version {}, and this release knows {}: run a newer Rookery",
                              batch.behaviour(), behaviour_version));
  }
  id = {batch.member(), batch.origin(), batch.number()};
  replaces = batch.replaces();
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
  if (next.op == command::made_at) {
    const auto czxid = wire::Reader(next.body).read<Zxid>();
    next = unread_.read<Command>();
    next.made_at = czxid;
  }
  ROOKERY_CHECK(unread_.ok());
  return next;
}

const Caller& Batch::caller_of(const Command& command) const {
  static const Caller server{.unrestricted = true};
  return command.caller == Command::no_caller ? server : callers_.at(command.caller);
}

}  // namespace rookery::state
