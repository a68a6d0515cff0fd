#include "member/replica/raft_messages.hpp"

#include "member/replica/replica.pb.h"

namespace rookery::replica {
namespace {

unsigned char version_of(const pb::Raft& message) { return static_cast<unsigned char>(message.version()); }
unsigned short features_of(const pb::Raft& message) { return static_cast<unsigned short>(message.features()); }

/// We do not use libraft's reports of free disk space.
constexpr unsigned short no_capacity = 0;

}  // namespace

raft_message decode_request_vote(const pb::Raft& message, DiskId candidate) {
  raft_message decoded{.type = RAFT_REQUEST_VOTE};
  decoded.request_vote = {version_of(message), message.term(),           candidate,         message.index(),
                          message.log_term(),  message.disrupt_leader(), message.pre_vote()};
  return decoded;
}

raft_message decode_request_vote_result(const pb::Raft& message) {
  raft_message decoded{.type = RAFT_REQUEST_VOTE_RESULT};
  decoded.request_vote_result = {version_of(message), message.term(),       message.granted(),
                                 message.pre_vote(),  features_of(message), no_capacity};
  return decoded;
}

raft_message decode_append_entries(const pb::Raft& header, std::span<raft_entry> entries) {
  raft_message decoded{.type = RAFT_APPEND_ENTRIES};
  decoded.append_entries = {version_of(header),
                            header.term(),
                            header.index(),
                            header.log_term(),
                            header.commit(),
                            entries.data(),
                            static_cast<unsigned>(entries.size())};
  return decoded;
}

raft_message decode_append_entries_result(const pb::Raft& message) {
  raft_message decoded{.type = RAFT_APPEND_ENTRIES_RESULT};
  decoded.append_entries_result = {version_of(message), message.term(),       message.rejected(),
                                   message.index(),     features_of(message), no_capacity};
  return decoded;
}

raft_message decode_timeout_now(const pb::Raft& message) {
  raft_message decoded{.type = RAFT_TIMEOUT_NOW};
  decoded.timeout_now = {version_of(message), message.term(), message.index(), message.log_term()};
  return decoded;
}

pb::Raft encode(const raft_message& message) {
  ROOKERY_CHECK(message.type != RAFT_INSTALL_SNAPSHOT);
  pb::Raft encoded;
  encoded.set_type(message.type);
  const auto set_header = [&encoded](const auto& fields, raft_index index, raft_term log_term) {
    encoded.set_version(fields.version);
    encoded.set_term(fields.term);
    encoded.set_index(index);
    encoded.set_log_term(log_term);
  };
  switch (message.type) {
    case RAFT_APPEND_ENTRIES:
      set_header(message.append_entries, message.append_entries.prev_log_index, message.append_entries.prev_log_term);
      encoded.set_commit(message.append_entries.leader_commit);
      break;
    case RAFT_APPEND_ENTRIES_RESULT:
      set_header(message.append_entries_result, message.append_entries_result.last_log_index, 0);
      encoded.set_rejected(message.append_entries_result.rejected);
      encoded.set_features(message.append_entries_result.features);
      break;
    case RAFT_REQUEST_VOTE:
      set_header(message.request_vote, message.request_vote.last_log_index, message.request_vote.last_log_term);
      encoded.set_pre_vote(message.request_vote.pre_vote);
      encoded.set_disrupt_leader(message.request_vote.disrupt_leader);
      break;
    case RAFT_REQUEST_VOTE_RESULT:
      set_header(message.request_vote_result, 0, 0);
      encoded.set_pre_vote(message.request_vote_result.pre_vote);
      encoded.set_granted(message.request_vote_result.vote_granted);
      encoded.set_features(message.request_vote_result.features);
      break;
    case RAFT_TIMEOUT_NOW:
      set_header(message.timeout_now, message.timeout_now.last_log_index, message.timeout_now.last_log_term);
      break;
    case RAFT_INSTALL_SNAPSHOT:
      break;
  }
  return encoded;
}

}  // namespace rookery::replica
