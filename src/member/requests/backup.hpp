#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "member/service.hpp"

namespace rookery::member {

class ClientSession;

/// How far a client has come in reading a checkpoint.
struct BackupCursor {
  LogIndex covers = 0;  ///< The checkpoint must hold the log up to this index.
  std::uint64_t next_page = 0;
  std::unique_ptr<SnapshotReader> reader;  ///< Null until such a checkpoint has been saved.
  std::optional<Buffer> page;              ///< A background job has read this page for the present request.
  bool is_at_end = false;
};

/// Answers a request for the next page of a backup. The backup holds every write that was applied when the client asked
/// for the first page. `applied` is the log index that has been applied by now. The caller must have checked that the
/// client is the super user. Returns false if the client has to await a job first. The request must then be passed
/// again.
bool answer_read_checkpoint(ClientSession& client, wire::RequestHeader header, std::string_view body, LogIndex applied,
                            Service& service, Host& host);

}  // namespace rookery::member
