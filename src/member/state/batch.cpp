#include "member/state/batch.hpp"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>

#include "base/limits.hpp"
#include "member/state/legacy.hpp"
#include "member/state/state.pb.h"

namespace rookery::state {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr std::uint32_t commands_tag =
    WireFormatLite::MakeTag(pb::Batch::kCommandsFieldNumber, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
/// The field's tag takes one byte. Its length is not known in advance, so it is padded to five, which protobuf allows.
constexpr std::size_t commands_start = 6;
/// A payload above this size is given away with its spare capacity, instead of being copied.
constexpr std::size_t most_copied_bytes = limits::large_value_bytes;

/// The bytes of a command before its body: the caller, the opcode and the body's length.
constexpr std::size_t command_header_bytes = 3 * sizeof(std::int32_t);

void fill_command_header(char* to, const Command& command) {
  wire::fill(to, command.caller, command.op, static_cast<std::int32_t>(command.body.size()));
}

void fill_commands_header(std::string& payload) {
  payload[0] = static_cast<char>(commands_tag);
  std::size_t length = payload.size() - commands_start;
  for (std::size_t at = 1; at < commands_start; ++at, length >>= 7)
    payload[at] = static_cast<char>((length & 0x7f) | (at + 1 < commands_start ? 0x80 : 0));
}

/// Parses all fields of `payload` but the commands, which the parser would copy. Returns the commands.
std::string_view parse_around_commands(pb::Batch& batch, std::string_view payload) {
  const auto open = [](std::string_view bytes) {
    return google::protobuf::io::CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                  static_cast<int>(bytes.size()));
  };
  const auto merge = [&](std::string_view fields) {
    auto stream = open(fields);
    const bool is_parsed = batch.MergeFromCodedStream(&stream);
    ROOKERY_CHECK(is_parsed);
  };

  auto stream = open(payload);
  for (std::size_t start = 0; start < payload.size(); start = stream.CurrentPosition()) {
    const std::uint32_t tag = stream.ReadTag();
    if (tag != commands_tag) {
      const bool is_skipped = WireFormatLite::SkipField(&stream, tag);
      ROOKERY_CHECK(is_skipped);
      continue;
    }
    std::uint32_t size = 0;
    const bool has_size = stream.ReadVarint32(&size);
    const std::string_view rest = payload.substr(stream.CurrentPosition());
    ROOKERY_CHECK(has_size && size <= rest.size());
    merge(payload.substr(0, start));
    merge(rest.substr(size));
    return rest.substr(0, size);
  }
  merge(payload);
  return {};
}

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

LargeCommand::LargeCommand(std::size_t body_bytes) {
  // The spare room is for the batch's other fields, which would otherwise make the payload move.
  payload_.reserve(body_bytes + 4 * limits::identity_bytes);
  payload_.resize(commands_start + command_header_bytes);
}

bool LargeCommand::copy_piece(std::string_view body) {
  const std::string_view rest = body.substr(payload_.size() - commands_start - command_header_bytes);
  payload_ += rest.substr(0, limits::copy_piece_bytes);
  return rest.size() <= limits::copy_piece_bytes;
}

BatchBuilder::BatchBuilder(const Rules& rules) : batch_(std::make_unique<pb::Batch>()), payload_(commands_start, 0) {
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
  append({.op = legacy::czxid_prefix, .body = body});
}

void BatchBuilder::append(const Command& command) {
  std::array<char, command_header_bytes> header{};
  fill_command_header(header.data(), command);
  payload_.append(header.data(), header.size()).append(command.body);
}

void BatchBuilder::add(const Command& command, wire::BehaviourVersion behaviour, LargeCommand&& copy) {
  ROOKERY_CHECK(payload_.size() == commands_start && !command.czxid_prefix);
  behaviour_ = std::max(behaviour_, behaviour);
  payload_ = std::move(copy).payload_;
  ROOKERY_CHECK(payload_.size() == commands_start + command_header_bytes + command.body.size());
  fill_command_header(payload_.data() + commands_start, command);
}

std::string BatchBuilder::finish(BatchId id, std::int64_t unix_ms) {
  set_header(*batch_, id, behaviour_);
  batch_->set_unix_ms(unix_ms);
  fill_commands_header(payload_);
  batch_->AppendToString(&payload_);
  std::string payload = payload_.size() > most_copied_bytes ? std::exchange(payload_, {}) : payload_;
  payload_.resize(commands_start);
  behaviour_ = 1;
  batch_->clear_callers();
  return payload;
}

Batch::Batch(const LogEntry& entry) : term(entry.term), payload_(entry.payload) {
  pb::Batch batch;
  unread_ = wire::Reader(parse_around_commands(batch, *payload_));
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
