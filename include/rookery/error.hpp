#pragma once

#include <cstdint>
#include <string_view>

namespace rookery {

/// What a request can fail with. The values are those on the wire.
enum class Error : std::int32_t {
  ok = 0,
  system_error = -1,
  runtime_inconsistency = -2,  ///< In a failed multi: this part came after the one that failed.
  data_inconsistency = -3,
  connection_loss = -4,
  marshalling_error = -5,
  unimplemented = -6,
  operation_timeout = -7,
  bad_arguments = -8,
  unknown_session = -12,
  new_config_no_quorum = -13,
  reconfig_in_progress = -14,
  api_error = -100,
  no_node = -101,
  no_auth = -102,
  bad_version = -103,
  no_children_for_ephemerals = -108,
  node_exists = -110,
  not_empty = -111,
  session_expired = -112,
  invalid_callback = -113,
  invalid_acl = -114,
  auth_failed = -115,
  session_moved = -118,
  not_read_only = -119,
  ephemeral_on_local_session = -120,
  no_watcher = -121,
  request_timeout = -122,
  reconfig_disabled = -123,
  session_closed_require_auth = -124,
  quota_exceeded = -125,
  throttled = -127,

  compacted = -0x5200,  ///< The history does not hold every change after the stream's position.

  // A bound of a Rookery server is reached, and the request had no effect. Stock clients get APIError or InvalidACL.
  tree_full = -0x5210,                ///< maxTreeBytes
  watches_full = -0x5211,             ///< maxWatchBytes
  connection_watches_full = -0x5212,  ///< maxConnectionWatchBytes
  reply_refused = -0x5213,            ///< maxReplyBytes
  acl_too_large = -0x5214,            ///< The ACL is above 1 MiB once its `auth` entries are spelt out.

  // Made by the client library; no server sends these.
  outcome_unknown = -0x5300,    ///< A write was sent and not answered. It may have taken effect, or may yet.
  unsupported = -0x5301,        ///< The connected server lacks the feature.
  cancelled = -0x5302,          ///< By the caller. A write that ends so was never sent.
  closed = -0x5303,             ///< The client was closed.
  queue_full = -0x5304,         ///< Too many requests are pending; this one was not sent.
  request_too_large = -0x5305,  ///< The server would hang up on it, so it was not sent.
  reply_too_large = -0x5306,    ///< The reply was over the client's limit, and was skipped.
  events_dropped = -0x5307,     ///< A watch's queue overflowed at this point: read again what it covers.

  // Made by the recipes.
  sequence_exhausted = -0x5400,  ///< A directory has no sequence numbers left. A Rookery server reports this too.
  bad_data = -0x5401,            ///< A node's data is not what the recipe stores there.
};

/// ZooKeeper's name for the error, such as "NoNode".
std::string_view name_of(Error error);

}  // namespace rookery
